//go:build cgo

package ort

import (
	"errors"
	"time"

	onnxruntime "github.com/yalue/onnxruntime_go"
)

// Session is one loaded graph. It is not safe for concurrent use.
type Session struct {
	session *onnxruntime.DynamicAdvancedSession
	binding *onnxruntime.IoBinding
	values  []onnxruntime.Value // inputs, then outputs
	inputs  int
}

// NewSession loads a model that takes and gives the named tensors.
func NewSession(model []byte, inputs, outputs []string) (*Session, error) {
	if _, err := Load(); err != nil {
		return nil, err
	}
	model, err := confine(model)
	if err != nil {
		return nil, err
	}
	options, err := onnxruntime.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	defer func() { _ = options.Destroy() }() // it fails only when called twice
	// With one thread there is no pool, which would spin while idle.
	err = errors.Join(
		options.SetIntraOpNumThreads(1),
		options.SetInterOpNumThreads(1),
		options.SetLogSeverityLevel(onnxruntime.LoggingLevelFatal),
		options.AddSessionConfigEntry("session.use_env_allocators", "1"),
		// Folding would run a stranger's graph at load, outside the arena's cap.
		options.AddSessionConfigEntry("optimization.disable_specified_optimizers", "ConstantFolding"),
	)
	if err != nil {
		return nil, err
	}
	s := &Session{inputs: len(inputs)}
	s.session, err = onnxruntime.NewDynamicAdvancedSessionWithONNXData(model, inputs, outputs, options)
	if err != nil {
		return nil, err
	}
	s.binding, err = s.session.CreateIoBinding()
	if err != nil {
		return nil, errors.Join(err, s.session.Destroy())
	}
	return s, nil
}

// Bind sets the tensors that runs read and write: the inputs, then the outputs, in
// the order given to NewSession.
func (s *Session) Bind(tensors ...Tensor) error {
	if err := s.unbind(); err != nil {
		return err
	}
	for i, t := range tensors {
		value, err := onnxruntime.NewTensor(t.Shape, t.Data)
		if err != nil {
			return err
		}
		s.values = append(s.values, value)
		if i < s.inputs {
			err = s.binding.BindInput(t.Name, value)
		} else {
			err = s.binding.BindOutput(t.Name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) unbind() (err error) {
	s.binding.ClearBoundInputs()
	s.binding.ClearBoundOutputs()
	for _, v := range s.values {
		err = errors.Join(err, v.Destroy())
	}
	s.values = nil
	return err
}

// Run computes the bound outputs from the bound inputs.
func (s *Session) Run() error { return s.session.RunWithBinding(s.binding) }

// RunWithin is Run, but gives up between two operators once the limit has passed.
func (s *Session) RunWithin(limit time.Duration) error {
	options, err := onnxruntime.NewRunOptions()
	if err != nil {
		return err
	}
	defer func() { _ = options.Destroy() }() // it fails only when called twice
	terminated := make(chan error, 1)
	timer := time.AfterFunc(limit, func() { terminated <- options.Terminate() })
	err = s.session.RunWithOptions(s.values[:s.inputs], s.values[s.inputs:], options)
	if !timer.Stop() {
		return errors.Join(errors.New("it ran for more than "+limit.String()), <-terminated)
	}
	return err
}

// Close frees the session.
func (s *Session) Close() error {
	return errors.Join(s.unbind(), s.binding.Destroy(), s.session.Destroy())
}
