// Package historyjson reads Verge's histories: JSON Lines, a finished task a row.
package historyjson

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/core/workflow"
)

// MaxLineBytes is the size of the longest row.
const MaxLineBytes = 16 << 20

// Detect reports whether text begins with a row.
func Detect(text []byte) bool {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	_, err := Parse(line)
	return err == nil
}

// Read calls yield on each row of UTF-8 text, until that returns false.
func Read(source string, text io.Reader, yield func(*workflow.HistoryRow) bool) error {
	lines, number := bufio.NewScanner(text), 1
	lines.Buffer(nil, MaxLineBytes)
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		row, err := Parse(line)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", source, number, err)
		}
		if !yield(row) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is over the limit of %d MiB", source, number, MaxLineBytes>>20)
	} else if lines.Err() != nil {
		return fmt.Errorf("%s: %w", source, lines.Err())
	}
	return nil
}

// Parse reads one row. It passes over keys that it does not know.
func Parse(line []byte) (*workflow.HistoryRow, error) {
	var read struct {
		workflow.HistoryRow
		RuntimeS *float64 `json:"runtime_s"`
		Cores    float64  `json:"node_cores"` // a data frame with gaps writes 4.0
	}
	err, row := json.Unmarshal(line, &read), &read.HistoryRow
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("invalid JSON (%w); a history has one whole object on each line", e.Err)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		switch e.JSONPointer {
		case "":
			return nil, errors.New("a history has one object on each line, with no list around them")
		case "/submitted":
			return nil, errors.New("submitted: write it with its time zone, such as 2027-01-02T05:00:00Z")
		}
		return nil, fmt.Errorf("%s: the value is of the wrong type or out of range", e.JSONPointer[1:])
	}
	switch {
	case err != nil:
		return nil, err
	case row.Type == "" || read.RuntimeS == nil:
		return nil, errors.New("a row needs type and runtime_s")
	case read.Cores != float64(int32(read.Cores)):
		return nil, errors.New("node_cores: the value is not a whole number")
	}
	row.RuntimeS, row.Cores = *read.RuntimeS, int(read.Cores)
	if row.InputBytes == 0 {
		for _, bytes := range row.InputSizes {
			row.InputBytes += bytes
		}
	}
	return row, row.Validate()
}
