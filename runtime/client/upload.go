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
func (s sending) sendNew(ctx context.Context) (io.ReadCloser, error) {
	if len(upload.Names(s.Workflow)) == 0 {
		return s.sendWhole(ctx)
	}
	for try := 1; ; try++ {
		answer, err := s.trySendNew(ctx)
		changed := errors.Is(err, upload.ErrChanged)
		switch {
		case resendOf(err) == api.ResendWhole:
			return s.sendWhole(ctx)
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

func (s sending) sendWhole(ctx context.Context) (_ io.ReadCloser, err error) {
	whole := *s.Submission
	whole.Files, err = OwnFiles(s.Workflow)
	if err != nil {
		return nil, fmt.Errorf("%w, so it cannot be sent as a plain form; upgrade the gateway, or use a new idempotency key", err)
	}
	return s.postForm(ctx, whole.writeFiles)
}

func (s sending) trySendNew(ctx context.Context) (io.ReadCloser, error) {
	local, err := upload.Read(s.Workflow, upload.MaxFiles)
	if err != nil {
		return nil, err
	}
	defer local.Close()
	manifest, err := local.Plan(func(q *upload.Question) (upload.Answer, error) {
		return post[upload.Question, upload.Answer](ctx, s.client, "/v1/blobs/missing", q)
	})
	if err != nil {
		return nil, err
	}
	return s.postForm(ctx, func(form *multipart.Writer) error {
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
