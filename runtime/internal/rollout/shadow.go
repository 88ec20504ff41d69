package rollout

import (
	"sync/atomic"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// Shadow is the policy, if any, that sees the live observations and decides nothing.
type Shadow struct {
	config  *Config
	current atomic.Pointer[policies.Shadow]
}

// Use makes a policy the shadow until the gateway stops. It need not pass any check.
func (s *Shadow) Use(source *policies.Source) error {
	if err := s.config.allowUnsigned(source); err != nil {
		return err
	}
	return s.load(source)
}

func (s *Shadow) load(source *policies.Source) error {
	defer s.config.OnGarbage()
	loaded, err := source.Load(s.config.CacheDir)
	if err != nil {
		return refusal.Unusable.Errorf("%v", err)
	}
	s.swap(policies.NewShadow(loaded))
	return nil
}

// Drop goes on without a shadow.
func (s *Shadow) Drop() { s.swap(nil) }

func (s *Shadow) swap(next *policies.Shadow) {
	old := s.current.Swap(next)
	if old != nil {
		old.Close()
	}
}

func (s *Shadow) offer(o *observation.Observation, liveNode int) {
	shadow := s.current.Load()
	if shadow != nil {
		shadow.Offer(o, liveNode)
	}
}

func (s *Shadow) report() *policies.ShadowReport {
	shadow := s.current.Load()
	if shadow == nil {
		return nil
	}
	return new(shadow.Report())
}
