package process

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

const estateFormat = 1

// estate is what one gateway or agent keeps from tasks. Those that run tasks as their own user each
// leave theirs in a folder of that user's, so that no task can read another's either.
type estate struct {
	Format  int      `json:"format"`
	DataDir string   `json:"data"`
	Secrets string   `json:"secrets"`
	Others  []string `json:"others,omitempty"`
}

func (e *estate) fileIn(list string) string {
	return filepath.Join(list, fmt.Sprintf("%x.json", sha256.Sum256([]byte(e.DataDir))))
}

// addTo needs no flush: the next start adds it again.
func (e *estate) addTo(list string) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(list, 0o700); err != nil {
		return err
	}
	_ = os.Remove(e.fileIn(list)) // so that the folder changes, by which the others notice
	return os.WriteFile(e.fileIn(list), text, 0o600)
}

// readEstates removes those whose data folder has gone.
func readEstates(list string) (estates []estate) {
	files, _ := filepath.Glob(filepath.Join(list, "*.json")) // then none are known
	for _, file := range files {
		var e estate
		text, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(text, &e) != nil || e.Format != estateFormat {
			continue
		}
		if datadir.Exists(e.DataDir) {
			estates = append(estates, e)
		} else {
			_ = os.Remove(file) // one that is left is passed over again
		}
	}
	return estates
}
