package refusal

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestARefusalKeepsItsKindAndItsCauseWhenWrapped(t *testing.T) {
	err := fmt.Errorf("reading: %w", NotFound.Errorf("log %d: %w", 2, fs.ErrNotExist))
	refused, isRefusal := errors.AsType[*Error](err)
	if !isRefusal || refused.Kind != NotFound || refused.Message != "log 2: file does not exist" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %#v", refused)
	}
}
