package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestTheCacheKeepsTheNewestAndWhatIsBeingRead(t *testing.T) {
	ago := func(minutes time.Duration) time.Time { return time.Now().Add(-minutes * time.Minute) }
	c := &cache{dir: t.TempDir(), uses: map[string]use{"new": {ago(1), 0}, "older": {ago(2), 0}, "read": {ago(3), 1}}}
	for _, name := range []string{"new", "older", "read", "unknown"} {
		if err := os.WriteFile(filepath.Join(c.dir, name), make([]byte, 10), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	within := c.trim(15)
	if left, _ := fs.Glob(os.DirFS(c.dir), "*"); within || !slices.Equal(left, []string{"new", "read"}) {
		t.Errorf("within the limit: %v; left: %v", within, left)
	}
}
