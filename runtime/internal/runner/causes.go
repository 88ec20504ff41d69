package runner

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// machineErrors leaves out those that an attempt would meet anywhere, as with a name that is too long.
var machineErrors = []syscall.Errno{
	syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.EIO, syscall.ESTALE, syscall.ENOENT,
	syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE,
}

// isOfMachine reports whether another machine might have been spared an error in preparing an attempt.
func isOfMachine(err error) bool {
	return err != nil && slices.ContainsFunc(machineErrors, func(errno syscall.Errno) bool { return errors.Is(err, errno) })
}

// explainLineEnds adds to a failure a script that the command names, and that was saved with CRLF. Of
// that a shell says only "not found", since the CR becomes part of the interpreter's name.
func (w *workspace) explainLineEnds(command string, result *Result) {
	const cannotRun, notFound = 126, 127
	if result.ExitCode == nil || *result.ExitCode != cannotRun && *result.ExitCode != notFound {
		return
	}
	folder := w.merged
	if folder == nil {
		var err error
		folder, err = os.OpenRoot(w.dir)
		if err != nil {
			return
		}
		defer folder.Close()
	}
	isBetweenWords := func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>\"'`", r) }
	for name := range strings.FieldsFuncSeq(command, isBetweenWords) {
		if isScriptWithCRLF(folder, name) {
			result.Err = fmt.Errorf("%w; the script %s has Windows (CRLF) line ends: save it with LF, or run dos2unix on it", result.Err, name)
			return
		}
	}
}

func isScriptWithCRLF(folder *os.Root, name string) bool {
	f, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := f.ReadAt(head, 0) // which a FIFO or a folder refuses
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return bytes.HasSuffix(line, []byte("\r")) && (bytes.HasPrefix(line, []byte("#!")) || strings.HasSuffix(name, ".sh"))
}
