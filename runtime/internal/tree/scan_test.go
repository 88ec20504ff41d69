package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// plant makes a tree on the disk.
func (g *grower) plant(at string, ref Ref) {
	entries := walked(g.t, g, Entry{at, ref})
	for _, e := range entries {
		switch e.Ref.Kind {
		case Folder:
			check(g.t, errors.Join(os.Mkdir(e.Name, 0o700), os.Chmod(e.Name, e.Ref.Mode)))
		case File:
			check(g.t, errors.Join(os.WriteFile(e.Name, g.content[e.Ref.Hash], 0o600), os.Chmod(e.Name, e.Ref.Mode)))
		case Link:
			check(g.t, os.Symlink(e.Ref.Target, e.Name))
		}
	}
	for _, e := range slices.Backward(entries) {
		stamp := unix.NsecToTimespec(e.Ref.ModTime)
		check(g.t, unix.UtimesNanoAt(unix.AT_FDCWD, e.Name, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW))
	}
}

func openRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	check(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func TestAScanFindsWhatWasPlanted(t *testing.T) {
	root := openRoot(t)
	for seed := range 100 {
		g := newGrower(t, seed, oddNames...)
		want, name := g.folder(3), fmt.Sprint(seed)
		g.plant(filepath.Join(root.Name(), name), want)
		var s Scan
		got, err := s.Add(root, name)
		if err != nil || got != want {
			t.Fatalf("seed %d: got %v, with error %v; want %v", seed, got, err, want)
		}
		for _, e := range walked(t, &s, Entry{".", got}) {
			if e.Ref.Kind != File || e.Ref.Size == 0 {
				continue
			}
			f, err := s.Sources[e.Ref.Hash].Open()
			check(t, err)
			b, err := Sum(f)
			if errors.Join(err, f.Close()) != nil || b != e.Ref.Blob {
				t.Fatalf("seed %d: the source of %s is %s", seed, e.Name, f.Name())
			}
		}
	}
}

func TestOnlyTheLinkThatIsNamedIsFollowed(t *testing.T) {
	root, outside := openRoot(t), t.TempDir()
	check(t, errors.Join(root.WriteFile("file", []byte("x"), 0o644), root.Symlink("file", "near"), root.Symlink(outside, "far")))
	var s Scan
	if ref, err := s.Add(root, "near"); err != nil || ref.Kind != File {
		t.Errorf("a link within the root gives %v, %v", ref, err)
	}
	if ref, err := s.Add(root, "far"); err == nil {
		t.Errorf("a link out of the root gives %v", ref)
	}
	if ref, err := s.Add(root, "."); err != nil || ref.Within != 3 || ref.Bytes() != 1 {
		t.Errorf("their folder gives %v, %v", ref, err)
	}
	t.Chdir(outside)
	check(t, os.Mkdir("sub", 0o755))
	for _, c := range []struct{ dir, name string }{{".", root.Name() + "/far"}, {".", "."}, {"sub", ".."}} {
		t.Chdir(c.dir)
		ref, opened, err := s.AddPath(c.name)
		if err != nil || ref.Within != 1 || opened.Close() != nil {
			t.Errorf("the path %s gives %v, %v", c.name, ref, err)
		}
	}
}

func TestAScanRefusesWhatCannotBeStored(t *testing.T) {
	root := openRoot(t)
	check(t, errors.Join(
		root.Mkdir("pipes", 0o755), unix.Mkfifo(root.Name()+"/pipes/p", 0o600), root.MkdirAll(strings.Repeat("d/", MaxDepth+2), 0o755),
		root.Mkdir("loop", 0o755), root.Symlink(".", "loop/again"), root.WriteFile("secret", nil, 0o600),
	))
	s := Scan{
		Relink: func(_, _, _ string) (string, string) { return "", "loop" },
		Accept: func(name string, _ fs.FileInfo) error {
			if name == "secret" {
				return errors.New("not that")
			}
			return nil
		},
	}
	for name, want := range map[string]string{"pipes": "pipes/p is not a file", "pipes/p": "pipes/p is not a file", "d": "nest", "loop": "nest", "secret": "not that"} {
		if ref, err := s.Add(root, name); !strings.Contains(fmt.Sprint(err), want) || ref != (Ref{}) {
			t.Errorf("%s gives %#v, %v", name, ref, err)
		}
	}
}

func TestLinksAndModesCanBeChangedOnTheWay(t *testing.T) {
	root := openRoot(t)
	check(t, errors.Join(root.Mkdir("d", 0o755), root.WriteFile("script", []byte("#!/bin/sh"), 0o600), root.Symlink("../script", "d/copy"), root.Symlink("/a", "d/link")))
	s := Scan{
		Relink: func(top, name, target string) (string, string) {
			if name == "d/copy" {
				return "", "script"
			}
			return top + target, ""
		},
		Amend: func(_, _ string, mode fs.FileMode, head []byte) fs.FileMode {
			if string(head) == "#!/b" {
				return mode | 0o100
			}
			return mode
		},
	}
	ref, err := s.Add(root, "d")
	check(t, err)
	entries, err := s.List(ref)
	if err != nil || entries[0].Ref.Mode != 0o700 || entries[0].Ref.Size != 9 || entries[1].Ref.Target != "d/a" {
		t.Errorf("got %v, with error %v", entries, err)
	}
}
