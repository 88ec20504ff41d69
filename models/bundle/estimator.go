package bundle

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	json "github.com/go-json-experiment/json/v1"

	"github.com/verge-runtime/verge/internal/durable"
)

// EstimatorFormat is the version of a trained estimator's folder and of its graphs' inputs.
const EstimatorFormat = 1

// The limits of a trained estimator.
const (
	MaxModelBytes     = 1 << 20
	MaxEstimatorTypes = 50_000
)

// EstimatorFile is a trained estimator's manifest. Each model lies beside it, named by its hash.
const EstimatorFile = "estimator.json"

// The tensors of an estimator's graph.
const (
	RunInput     = "run"    // [steps, nodes, inputs]
	SeriesOutput = "series" // [steps, nodes, 1 + metrics]
)

// MetricKey is the key, in a graph's metadata, of the name of one of its metrics.
func MetricKey(i int) string { return "metric." + strconv.Itoa(i) }

// Estimator is a trained estimator: an LSTM for each type of task, read when asked for.
type Estimator struct {
	Format int               `json:"format"`
	Types  map[string]string `json:"types"` // the SHA-256 of each one's model

	dir      fs.FS
	manifest []byte
}

var modelName = regexp.MustCompile(`^[0-9a-f]{64}\.onnx$`)

func modelFile(hash string) string { return hash + ".onnx" }

// OpenEstimator reads a manifest. Its errors name files within the folder.
func OpenEstimator(dir fs.FS) (e *Estimator, err error) {
	e = &Estimator{dir: dir}
	if e.manifest, err = readUpTo(dir, EstimatorFile, MaxFileBytes); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: a trained estimator is a folder that verge estimator train has written", EstimatorFile)
	} else if err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(e.manifest, e); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", EstimatorFile, err)
	case e.Format != EstimatorFormat:
		return nil, fmt.Errorf("%s: its format is %d, and this Verge reads %d", EstimatorFile, e.Format, EstimatorFormat)
	case len(e.Types) > MaxEstimatorTypes:
		return nil, fmt.Errorf("%s: it has %d types; the limit is %d", EstimatorFile, len(e.Types), MaxEstimatorTypes)
	}
	for name, hash := range e.Types {
		if !modelName.MatchString(modelFile(hash)) {
			return nil, fmt.Errorf("%s: type %q: %q is not a SHA-256", EstimatorFile, name, hash)
		}
	}
	return e, nil
}

// Version tells one estimator from another.
func (e *Estimator) Version() string { return digest(e.manifest)[:12] }

// Model returns the ONNX file of one of the Types, checked against its hash.
func (e *Estimator) Model(taskType string) ([]byte, error) {
	name := modelFile(e.Types[taskType])
	data, err := readUpTo(e.dir, name, MaxModelBytes)
	if err == nil && modelFile(digest(data)) != name {
		err = fmt.Errorf("%s: it does not match its hash, so it is truncated or has been changed", name)
	}
	return data, err
}

// Zip adds the estimator's files to an archive.
func (e *Estimator) Zip(archive *zip.Writer) error {
	added := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(e.Types)) {
		if hash := e.Types[name]; !added[hash] {
			added[hash] = true
			data, err := e.Model(name)
			if err == nil {
				err = addFile(archive, modelFile(hash), data)
			}
			if err != nil {
				return err
			}
		}
	}
	return addFile(archive, EstimatorFile, e.manifest)
}

func addFile(archive *zip.Writer, name string, data []byte) error {
	w, err := archive.CreateHeader(&zip.FileHeader{Name: name}) // weights hardly compress
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func readUpTo(dir fs.FS, name string, limit int64) ([]byte, error) {
	f, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", name, limit>>20)
	}
	return data, err
}

// SaveModel writes a model into an estimator's folder, and returns its hash. It has no
// effect on the estimator there until SaveEstimator.
func SaveModel(dir string, model []byte) (string, error) {
	hash := digest(model)
	return hash, durable.WriteFile(filepath.Join(dir, modelFile(hash)), model, 0o644)
}

// SaveEstimator replaces a folder's manifest, and then removes the models that only the
// old one named.
func SaveEstimator(dir string, types map[string]string) error {
	old, _ := OpenEstimator(os.DirFS(dir)) // with none, there is nothing to remove
	text, err := json.MarshalIndent(Estimator{Format: EstimatorFormat, Types: types}, "", "  ")
	if err == nil {
		err = durable.WriteFile(filepath.Join(dir, EstimatorFile), append(text, '\n'), 0o644)
	}
	if err != nil || old == nil {
		return err
	}
	kept := slices.Sorted(maps.Values(types))
	for _, hash := range old.Types {
		if _, found := slices.BinarySearch(kept, hash); !found {
			_ = os.Remove(filepath.Join(dir, modelFile(hash))) // one that stays does no harm
		}
	}
	return nil
}
