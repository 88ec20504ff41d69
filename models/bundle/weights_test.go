package bundle_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/onnxpb"
)

// graph has an external tensor for each list of entries, such as "location=w.data offset=4".
func graph(t *testing.T, extents ...string) []byte {
	t.Helper()
	g := &onnxpb.GraphProto{Name: new("g")}
	for _, extent := range extents {
		tensor := &onnxpb.TensorProto{Name: new("w"), DataLocation: onnxpb.TensorProto_EXTERNAL.Enum()}
		for entry := range strings.FieldsSeq(extent) {
			key, value, _ := strings.Cut(entry, "=")
			tensor.ExternalData = append(tensor.ExternalData, &onnxpb.StringStringEntryProto{Key: &key, Value: &value})
		}
		g.Initializer = append(g.Initializer, tensor)
	}
	return must(proto.Marshal(&onnxpb.ModelProto{Graph: g}))
}

// folder returns a policy's folder that holds w.data. Beside the folder lies outside.data.
func folder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "policy")
	check(t, os.MkdirAll(filepath.Join(dir, "sub"), 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "w.data"), []byte("0123456789"), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "..", "outside.data"), []byte("outside"), 0o644))
	return dir
}

func writePolicy(t *testing.T, dir string, extents ...string) {
	check(t, must(bundle.New(bundle.Manifest{ObservationVersion: 1}, graph(t), graph(t, extents...))).Write(dir))
}

func TestWeightsBesideAGraphAreMovedIntoIt(t *testing.T) {
	dir := folder(t)
	check(t, os.Symlink("../w.data", filepath.Join(dir, "sub", "link")))
	writePolicy(t, dir, "location=w.data offset=2 length=3", "location=./w.data offset=7", "length=1 location=sub/link checksum=x")
	b := must(bundle.ReadDir(dir))
	if _, err := b.Verify(); err != nil {
		t.Error(err)
	}
	var model onnxpb.ModelProto
	check(t, proto.Unmarshal(b.Node, &model))
	var got []string
	for _, tensor := range model.Graph.Initializer {
		got = append(got, string(tensor.RawData))
		if tensor.DataLocation != nil || tensor.ExternalData != nil {
			t.Errorf("a tensor still refers to %v", tensor.ExternalData)
		}
	}
	if !slices.Equal(got, []string{"234", "789", "0"}) {
		t.Errorf("the weights are %q", got)
	}
}

func TestWeightsComeOnlyFromWithinAFileInTheFolder(t *testing.T) {
	dir := folder(t)
	check(t, os.Symlink("../outside.data", filepath.Join(dir, "file-link")))
	check(t, os.Symlink("..", filepath.Join(dir, "folder-link")))
	for extent, want := range map[string]string{
		"location=../outside.data":                 "not a path inside the policy's folder",
		"location=" + filepath.Join(dir, "w.data"): "not a path inside the policy's folder",
		"offset=0":                          "not a path inside the policy's folder",
		"location=file-link":                "must be in a file inside the policy's folder",
		"location=folder-link/outside.data": "must be in a file inside the policy's folder",
		"location=sub":                      "not a regular file",
		"location=gone.data":                "gone.data, which is missing",
		"location=w.data offset=8 length=3": "it needs 3 bytes at offset 8 of w.data, which has 10",
		"location=w.data offset=11":         "at offset 11 of w.data",
		"location=w.data offset=1 length=9223372036854775807": "the file is truncated",
		"location=w.data offset=-1":                           `its offset, "-1", is not a number of bytes`,
	} {
		writePolicy(t, dir, extent)
		_, err := bundle.ReadDir(dir)
		if err == nil || !strings.HasPrefix(err.Error(), `node.onnx: tensor "w": `) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", extent, err, want)
		}
	}
}

func TestWeightsCountTowardsTheGraphsSize(t *testing.T) {
	dir := folder(t)
	check(t, os.Truncate(filepath.Join(dir, "w.data"), bundle.MaxFileBytes/2))
	writePolicy(t, dir, "location=w.data", "location=w.data")
	if _, err := bundle.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "over the limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAGraphWithExternalWeightsIsHeldToItsHash(t *testing.T) {
	dir := folder(t)
	writePolicy(t, dir, "location=w.data")
	check(t, os.WriteFile(filepath.Join(dir, bundle.NodeFile), graph(t, "location=w.data offset=1"), 0o644))
	if _, err := bundle.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "does not match its hash") {
		t.Errorf("got %v", err)
	}
}
