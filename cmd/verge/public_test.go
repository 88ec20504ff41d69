package main

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The files are those of wfcommons/WfInstances, WorkflowSim and Pegasus, which are not ours to ship.
func TestPublicInstancesSimulateAndConvert(t *testing.T) {
	t.Parallel()
	root := filepath.Join(repository, "../shared/data/workflows")
	var files []string
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		if slices.Contains([]string{".json", ".xml", ".dax", ".yml"}, filepath.Ext(path)) && !strings.Contains(filepath.Base(filepath.Dir(path)), "schema") {
			files = append(files, path)
		}
		return nil
	})
	if len(files) == 0 {
		t.Skip("there are no public instances beside the repository")
	}
	timing, converted, byName := regexp.MustCompile(`"decision_mean_us":[^,]*`), filepath.Join(t.TempDir(), "converted.yaml"), map[string]string{}
	simulate := func(file string) (string, error) {
		out, err := try("sim", file, "--json", "--cluster", repository+"/examples/site.yaml", "--policy", "default,thrift")
		return timing.ReplaceAllString(out, ""), err
	}
	for _, file := range files {
		if testing.Short() && !strings.Contains(file, "diamond") {
			continue
		}
		out, err := simulate(file)
		if cores, large := map[string]string{"floodplain.xml": "256", "pipeline.dax": "16"}[filepath.Base(file)]; large {
			contains(t, err, "it fits no node: it needs "+cores+" cores")
			continue
		}
		verge(t, "convert", file, "--out", converted)
		if again, _ := simulate(converted); strings.Count(out, `"completed_rate":1,,"fallbacks":0`) != 2 || again != out {
			t.Errorf("%s: %v\n%s\nand converted:\n%s", file, err, out, again)
		}
		if other, seen := byName[filepath.Base(file)]; seen && other != out {
			t.Errorf("%s differs from another version:\n%s\n%s", file, out, other)
		}
		byName[filepath.Base(file)] = out
	}
}
