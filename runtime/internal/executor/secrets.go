package executor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const maxSecretBytes = 64 << 10

// HasSecret reports whether an attempt could be given one.
func (e *Executor) HasSecret(name string) bool {
	_, _, err := e.readSecrets([]string{name})
	return err == nil
}

// readSecrets returns the variables of an attempt's secrets, and their values. No error holds a value.
func (e *Executor) readSecrets(names []string) (env []string, values [][]byte, err error) {
	for _, name := range names {
		path := filepath.Join(e.SecretsDir, filepath.Base(name))
		value, err := os.ReadFile(path)
		switch value = bytes.TrimRight(bytes.TrimPrefix(value, []byte("\ufeff")), "\r\n"); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil, fmt.Errorf("its node has no secret %s: put it in the file %s", name, path)
		case err != nil:
			return nil, nil, fmt.Errorf("reading the secret %s: %w", name, err)
		case len(value) == 0 || len(value) > maxSecretBytes || bytes.IndexByte(value, 0) >= 0:
			return nil, nil, fmt.Errorf("the secret in %s must be text of 1 to %d bytes", path, maxSecretBytes)
		}
		env, values = append(env, name+"="+string(value)), append(values, value)
		// An unquoted variable comes out with other white space, so that form and each long word are hidden too.
		const longWord = 16
		words := bytes.Fields(value)
		if len(words) > 0 {
			values = append(values, bytes.Join(words, []byte(" ")))
		}
		values = append(values, slices.DeleteFunc(words, func(word []byte) bool { return len(word) < longWord })...)
	}
	slices.SortFunc(values, func(a, b []byte) int { return len(b) - len(a) })
	return env, values, nil
}

// redact hides secrets in an error that may name what a task has made.
func redact(err error, secrets [][]byte) error {
	if err == nil || len(secrets) == 0 {
		return err
	}
	var text bytes.Buffer
	(&redactor{out: &text, secrets: secrets}).pass([]byte(err.Error()), true)
	return errors.New(text.String())
}

// redactor hides secrets in a log. It holds back only an end that could begin one.
type redactor struct {
	out     io.Writer
	secrets [][]byte // longest first
	held    []byte
}

func (r *redactor) Write(data []byte) (int, error) {
	r.pass(append(r.held, data...), false)
	return len(data), nil
}

func (r *redactor) flush() { r.pass(r.held, true) }

func (r *redactor) pass(text []byte, last bool) {
	var clean []byte
	r.held = nil
scan:
	for len(text) > 0 {
		for _, secret := range r.secrets {
			if secret[0] != text[0] {
				continue
			} else if bytes.HasPrefix(text, secret) {
				clean, text = append(clean, "[secret]"...), text[len(secret):]
				continue scan
			} else if !last && bytes.HasPrefix(secret, text) {
				r.held = text
				break scan
			}
		}
		clean, text = append(clean, text[0]), text[1:]
	}
	_, _ = r.out.Write(clean) // a log never fails a write
}
