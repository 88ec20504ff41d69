package client

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/verge-runtime/verge/runtime/api"
)

// Submission is a workflow and what goes with it.
type Submission struct {
	Path   string // of the workflow's file
	Text   []byte
	Files  []string // its own files, as paths from its folder; see OwnFiles
	Params []string // NAME=value
	Key    string   // if set, a repeat returns the first one's id
}

// Submit returns a workflow's id once the gateway has it on disk.
func (c *Client) Submit(ctx context.Context, s *Submission) (string, error) {
	submitted, err := upload[api.Submitted](ctx, c, "/v1/workflows", s)
	return submitted.ID, err
}

func upload[T any](ctx context.Context, c *Client, path string, s *Submission) (answer T, err error) {
	body, pipe := io.Pipe()
	defer body.Close()
	r, err := c.request(ctx, http.MethodPost, path, url.Values{"param": s.Params}, body)
	if err != nil {
		return answer, err
	}
	form := multipart.NewWriter(pipe)
	r.Header.Set("Content-Type", form.FormDataContentType())
	if s.Key != "" {
		r.Header.Set("Idempotency-Key", s.Key)
	}
	go func() { pipe.CloseWithError(s.write(form)) }()
	return decode[T](c.send(r))
}

func (s *Submission) write(form *multipart.Writer) error {
	part, err := form.CreateFormFile(api.WorkflowPart, filepath.Base(s.Path))
	if err != nil {
		return err
	}
	if _, err := part.Write(s.Text); err != nil {
		return err
	}
	for next := s.Reader(); ; {
		name, content, err := next()
		if errors.Is(err, io.EOF) {
			return form.Close()
		} else if err != nil {
			return err
		}
		if part, err = form.CreateFormField(api.FilePartPrefix + name); err != nil {
			return err
		}
		if _, err := io.Copy(part, content); err != nil {
			return err
		}
	}
}

// Reader returns a function that opens each of the Files in turn, closing the one
// before, and then returns io.EOF.
func (s *Submission) Reader() func() (name string, content io.Reader, err error) {
	var open *os.File
	left := s.Files
	return func() (name string, _ io.Reader, err error) {
		_ = open.Close() // it was only read, or is nil
		if len(left) == 0 {
			return "", nil, io.EOF
		}
		name, left = left[0], left[1:]
		open, err = os.Open(filepath.Join(filepath.Dir(s.Path), name))
		return name, open, err
	}
}
