package gateway

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/backup"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// BackupSummary says what a backup holds.
type BackupSummary = backup.Summary

// Restored is the outcome of Restore.
type Restored = backup.Restored

// Backup returns a function that writes a backup. That holds the gateway's key and every secret, so the token
// is not enough: the ticket must name a file that the client has made in the state folder.
func (g *Gateway) Backup(ticket string) (func(io.Writer) error, error) {
	if strings.ContainsRune(ticket, filepath.Separator) || os.Remove(filepath.Join(g.folder.State(), backup.TicketPrefix+ticket)) != nil {
		return nil, refusal.Forbidden.Errorf("a backup holds every secret, so it is given only to `verge backup` on the gateway's own machine")
	}
	return func(out io.Writer) error {
		err := backup.Write(out, g.folder.Root, g.blobs)
		if err != nil {
			g.config.Log.Error("a backup has failed", "error", err)
		}
		return err
	}, nil
}

// WriteBackup replaces a file with a backup of a data folder, once that is whole. If a gateway is running there, fetch asks it for one.
func WriteBackup(file, dataDir string, fetch func(ticket string) (io.ReadCloser, error)) (summary BackupSummary, err error) {
	if !IsGatewayFolder(dataDir) {
		return summary, fmt.Errorf("%s is not a gateway's data folder", dataDir)
	}
	if err := refuseToReplace(file); err != nil {
		return summary, err
	}
	var archive io.ReadCloser
	if IsRunning(dataDir) {
		archive, err = backUpRunning(dataDir, fetch)
	} else {
		archive, err = backUpStopped(dataDir)
	}
	if err != nil {
		return summary, err
	}
	defer archive.Close()
	err = durable.Replace(file, 0o600, func(f *os.File) (err error) {
		summary, err = backup.Verify(io.TeeReader(archive, f))
		return err
	})
	if err != nil {
		return summary, fmt.Errorf("writing the backup %s: %w", file, err)
	}
	return summary, nil
}

func refuseToReplace(file string) error {
	const gzipMagic = "\x1f\x8b"
	info, err := os.Lstat(file)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil //nolint:nilerr // writing it reports what is wrong
	}
	start := make([]byte, len(gzipMagic))
	if info.Mode().IsRegular() {
		old, err := os.Open(file)
		if err != nil {
			return err
		}
		defer old.Close()
		_, _ = old.Read(start) // one that cannot be read is refused
	}
	if string(start) != gzipMagic {
		return fmt.Errorf("%s is not a backup, so it will not be replaced; name another file", file)
	}
	return nil
}

// checkBeforeBackup keeps a damaged database from replacing a good backup.
func checkBeforeBackup(dataDir string) error {
	if _, err := Examine(dataDir); err != nil {
		return fmt.Errorf("no backup has been made: %w", err)
	}
	return nil
}

func backUpRunning(dataDir string, fetch func(ticket string) (io.ReadCloser, error)) (io.ReadCloser, error) {
	if err := checkBeforeBackup(dataDir); err != nil {
		return nil, err
	}
	ticket := datadir.NewID()
	path := filepath.Join(datadir.StateIn(dataDir), backup.TicketPrefix+ticket)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return nil, err
	}
	defer os.Remove(path)
	return fetch(ticket)
}

func backUpStopped(dataDir string) (io.ReadCloser, error) {
	if err := checkBeforeBackup(dataDir); err != nil {
		return nil, err
	}
	dir, err := takeStopped(dataDir)
	if err != nil {
		return nil, err
	}
	archive, out := io.Pipe()
	go func() {
		err := writeStopped(out, dir)
		out.CloseWithError(errors.Join(err, dir.GiveToOwner(), dir.Close()))
	}()
	return archive, nil
}

func writeStopped(out io.Writer, dir *datadir.Dir) error {
	log := slog.New(slog.DiscardHandler)
	if err := store.FileIn(dir.State()).Prepare(true, log); err != nil { // a log that does not fit would spoil the copy
		return err
	}
	blobs, err := blob.Open(blob.Config{Dir: dir.State(), Log: log})
	if err != nil {
		return err
	}
	return backup.Write(out, dir.Root, blobs)
}

// Restore puts a backup into the data folder of a stopped gateway, or into a new one.
func Restore(file, dataDir string) (restored Restored, err error) {
	archive, err := os.Open(file)
	if err != nil {
		return restored, err
	}
	defer archive.Close()
	dir, err := datadir.Lock(dataDir)
	if err != nil {
		return restored, explainFullDisk(err, dataDir)
	}
	defer dir.Close()
	restored, err = backup.Restore(bufio.NewReader(archive), dir.Root)
	if err != nil {
		err = fmt.Errorf("restoring %s: %w", file, explainFullDisk(err, dataDir))
	}
	return restored, errors.Join(err, dir.GiveToOwner())
}
