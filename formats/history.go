package formats

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"golang.org/x/text/transform"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/historyjson"
	"github.com/verge-runtime/verge/formats/nextflow"
	"github.com/verge-runtime/verge/formats/wfformat"
)

// ReadHistories returns the rows of histories, WfFormat executions and Nextflow traces,
// one file after another. It reads as it goes, and ends after an error.
func ReadHistories(paths ...string) iter.Seq2[*workflow.HistoryRow, error] {
	return func(yield func(*workflow.HistoryRow, error) bool) {
		for _, path := range paths {
			rows, more := 0, true
			err := readHistory(path, func(row *workflow.HistoryRow) bool {
				rows, more = rows+1, yield(row, nil)
				return more
			})
			if err == nil && rows == 0 {
				err = fmt.Errorf("%s: it holds no task that succeeded and has a run time", path)
			}
			if !more || err != nil {
				_ = more && yield(nil, err)
				return
			}
		}
	}
}

func readHistory(path string, yield func(*workflow.HistoryRow) bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text := bufio.NewReaderSize(transform.NewReader(f, toUTF8()), 64<<10)
	start, err := text.Peek(text.Size())
	switch start = bytes.TrimSpace(start); {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("%s: %w", path, err)
	case len(start) == 0:
		return nil
	case start[0] != '{' && start[0] != '[':
		return nextflow.Read(path, text, yield)
	case historyjson.Detect(start) || !wfformat.Detect(start):
		return historyjson.Read(path, text, yield)
	}
	data, err := readLimited(path, text)
	if err == nil {
		data, err = Text(path, data)
	}
	if err != nil {
		return err
	}
	return wfformat.Executions(path, data, yield)
}
