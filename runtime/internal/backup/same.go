package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// compare reads content for as long as another begins with the same bytes. It returns their number, and the rest of the content.
// What cannot be read of the other, as from a bad sector, counts as different.
func compare(content, other io.Reader) (sameBytes int64, rest io.Reader, err error) {
	const stepBytes = 32 << 10
	ours, theirs := make([]byte, stepBytes), make([]byte, stepBytes)
	for {
		n, err := content.Read(ours)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, nil, err
		}
		found, _ := io.ReadFull(other, theirs[:n])
		if !bytes.Equal(ours[:n], theirs[:found]) {
			return sameBytes, io.MultiReader(bytes.NewReader(ours[:n]), content), nil
		}
		sameBytes += int64(n)
		if err != nil {
			return sameBytes, content, nil //nolint:nilerr // it has ended
		}
	}
}

// isSame reports whether two paths are files with the same bytes, or links with the same target.
func isSame(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	switch {
	case errA != nil || errB != nil || infoA.Mode().Type() != infoB.Mode().Type() || infoA.Size() != infoB.Size():
		return false
	case infoA.Mode().Type() == os.ModeSymlink:
		targetA, errA := os.Readlink(a)
		targetB, errB := os.Readlink(b)
		return errA == nil && errB == nil && targetA == targetB
	}
	return infoA.Mode().IsRegular() && (os.SameFile(infoA, infoB) || haveSameBytes(a, b, infoA.Size()))
}

func haveSameBytes(a, b string, size int64) bool {
	fileA, err := os.Open(a)
	if err != nil {
		return false
	}
	defer fileA.Close()
	fileB, err := os.Open(b)
	if err != nil {
		return false
	}
	defer fileB.Close()
	sameBytes, _, err := compare(fileA, fileB)
	return err == nil && sameBytes == size
}

// removeDuplicates removes from an old folder all that the restored one has too, and the folder itself if that is all.
// What cannot be removed is merely set aside with the rest.
func removeDuplicates(old, restored string) {
	if !isFolder(old) || !isFolder(restored) {
		return
	}
	entries, _ := os.ReadDir(old)
	for _, e := range entries {
		oldPath, restoredPath := filepath.Join(old, e.Name()), filepath.Join(restored, e.Name())
		if e.IsDir() {
			removeDuplicates(oldPath, restoredPath)
		} else if isSame(oldPath, restoredPath) {
			_ = os.Remove(oldPath)
		}
	}
	_ = os.Remove(old) // only if it is empty
}

// isFolder follows no link.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
