package backup

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
)

// Verify reads a backup to its end.
func Verify(in io.Reader) (Summary, error) {
	return read(in, func(*tar.Header, io.Reader) error { return nil })
}

// read visits each file of a backup, or of a gzipped tar that has no header and so no summary.
func read(in io.Reader, visit func(*tar.Header, io.Reader) error) (summary Summary, err error) {
	const mostJSONBytes = 1 << 16
	plain, err := gzip.NewReader(in)
	if err != nil {
		return summary, fmt.Errorf("it is not a gzipped tar archive: %w", err)
	}
	var stated header
	for archive := tar.NewReader(plain); err == nil; {
		var h *tar.Header
		h, err = archive.Next()
		switch {
		case err != nil:
		case h.Name == headerName:
			err = json.UnmarshalRead(io.LimitReader(archive, mostJSONBytes), &stated)
		case stated.Format > format:
			return summary, fmt.Errorf("its format is version %d, newer than this Verge's %d; upgrade Verge", stated.Format, format)
		case h.Name == summaryName:
			err = json.UnmarshalRead(io.LimitReader(archive, mostJSONBytes), &summary)
		default:
			err = visit(h, archive)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, plain) // the checksum is at the very end
	}
	if err == nil && stated.Format > 0 && summary.MadeAt.IsZero() {
		err = io.ErrUnexpectedEOF
	}
	if _, ofDisk := errors.AsType[syscall.Errno](err); err != nil && !ofDisk {
		err = fmt.Errorf("it is damaged or cut short: %w", err)
	}
	return summary, err
}
