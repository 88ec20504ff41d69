package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/upload"
)

// uploadTries bounds the fresh starts, after a file has changed here or a blob has gone from the gateway.
const uploadTries = 4

// sendNew sends a workflow with what the gateway lacks of its files.
func (c *Client) sendNew(ctx context.Context, path string, s *Submission) (io.ReadCloser, error) {
	if len(upload.Names(s.Workflow)) == 0 {
		return c.sendWhole(ctx, path, s)
	}
	for try := 1; ; try++ {
		answer, err := c.trySendNew(ctx, path, s)
		changed := errors.Is(err, upload.ErrChanged)
		switch {
		case resendOf(err) == api.ResendWhole:
			return c.sendWhole(ctx, path, s)
		case try < uploadTries && (changed || resendOf(err) == api.ResendMissing):
			continue
		case changed:
			return nil, fmt.Errorf("%w, in each of %d tries; submit once nothing is writing to it", err, try)
		}
		return answer, err
	}
}

func resendOf(err error) api.Resend {
	refusal, isRefusal := errors.AsType[*api.Error](err)
	switch {
	case !isRefusal:
		return ""
	case refusal.Status == http.StatusNotFound: // the gateway is of a release that cannot be asked
		return api.ResendWhole
	}
	return refusal.Resend
}

func (c *Client) sendWhole(ctx context.Context, path string, s *Submission) (_ io.ReadCloser, err error) {
	whole := *s
	whole.Files, err = OwnFiles(s.Workflow)
	if err != nil {
		return nil, fmt.Errorf("%w, so it cannot be sent as a plain form; upgrade the gateway, or use a new idempotency key", err)
	}
	return c.postForm(ctx, path, s, whole.writeFiles)
}

func (c *Client) trySendNew(ctx context.Context, path string, s *Submission) (io.ReadCloser, error) {
	local, err := upload.Read(s.Workflow, upload.MaxFiles)
	if err != nil {
		return nil, err
	}
	defer local.Close()
	manifest, err := local.Plan(func(q *upload.Question) (upload.Answer, error) {
		return post[upload.Question, upload.Answer](ctx, c, "/v1/blobs/missing", q)
	})
	if err != nil {
		return nil, err
	}
	return c.postForm(ctx, path, s, func(form *multipart.Writer) error {
		part, err := form.CreateFormField(api.ManifestPart)
		if err != nil {
			return err
		}
		if err := json.MarshalWrite(part, manifest); err != nil {
			return err
		}
		part, err = form.CreateFormField(api.BlobsPart)
		if err != nil {
			return err
		}
		return local.WriteBlobs(part, manifest.Blobs)
	})
}
