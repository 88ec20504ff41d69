package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/onnxpb"
)

// ReadDir reads the bundle in a folder on disk. PyTorch keeps a graph's weights in a file beside
// it. Those are moved into the graph here, so that a bundle is three files wherever it is sent
// or stored, and ONNX Runtime is never given a path. Errors name files within the folder.
func ReadDir(path string) (*Bundle, error) {
	b, err := Read(os.DirFS(path))
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path) // which follows no link out of the folder
	if err != nil {
		return nil, err
	}
	defer root.Close()
	tier, err := inlineWeights(root, b.Tier)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", TierFile, err)
	}
	node, err := inlineWeights(root, b.Node)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", NodeFile, err)
	}
	if slices.Equal(tier, b.Tier) && slices.Equal(node, b.Node) {
		return b, nil
	}
	// The manifest's hashes are of the files as they were, so they are checked and then replaced.
	m, err := b.Verify()
	if err != nil {
		return nil, err
	}
	return New(*m, tier, node)
}

// inlineWeights returns the same bytes if the model has no external data.
func inlineWeights(root *os.Root, data []byte) ([]byte, error) {
	var model onnxpb.ModelProto
	if err := (proto.UnmarshalOptions{RecursionLimit: 32}).Unmarshal(data, &model); err != nil {
		return data, nil //nolint:nilerr // loading says what is wrong, after it has checked the hash
	}
	external := externalTensors(model.GetGraph())
	if len(external) == 0 {
		return data, nil
	}
	spareBytes := int64(MaxFileBytes - len(data))
	for _, t := range external {
		weights, err := readWeights(root, t.ExternalData, spareBytes)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", t.GetName(), err)
		}
		t.RawData, t.DataLocation, t.ExternalData = weights, nil, nil
		spareBytes -= int64(len(weights))
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(&model)
}

func externalTensors(g *onnxpb.GraphProto) []*onnxpb.TensorProto {
	tensors := slices.Clone(g.GetInitializer())
	for _, n := range g.GetNode() {
		for _, a := range n.Attribute {
			tensors = append(tensors, a.T)
		}
	}
	return slices.DeleteFunc(tensors, func(t *onnxpb.TensorProto) bool { return t.GetDataLocation() != onnxpb.TensorProto_EXTERNAL })
}

// extent is where a tensor's data lies.
type extent struct {
	location       string
	offset, length int64 // a length of -1 reaches to the file's end
}

func parseExtent(entries []*onnxpb.StringStringEntryProto) (extent, error) {
	e := extent{length: -1}
	numbers := map[string]*int64{"offset": &e.offset, "length": &e.length}
	for _, entry := range entries {
		key, value := entry.GetKey(), entry.GetValue()
		if key == "location" {
			e.location = value
		}
		if numbers[key] == nil {
			continue
		}
		number, err := strconv.ParseUint(value, 10, 63)
		if err != nil {
			return e, fmt.Errorf("its %s, %q, is not a number of bytes", key, value)
		}
		*numbers[key] = int64(number)
	}
	if !filepath.IsLocal(e.location) {
		return e, fmt.Errorf("its weights are in %q, which is not a path inside the policy's folder", e.location)
	}
	return e, nil
}

func readWeights(root *os.Root, entries []*onnxpb.StringStringEntryProto, limitBytes int64) ([]byte, error) {
	e, err := parseExtent(entries)
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(e.location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("its weights are in %s, which is missing; copy that file into the policy's folder", e.location)
	case err != nil:
		return nil, fmt.Errorf("its weights must be in a file inside the policy's folder: %w", err)
	case !info.Mode().IsRegular(): // opening a pipe would wait for ever
		return nil, fmt.Errorf("its weights are in %s, which is not a regular file", e.location)
	}
	restBytes := info.Size() - e.offset
	if e.length < 0 {
		e.length = max(restBytes, 0)
	}
	switch {
	case e.length > restBytes:
		return nil, fmt.Errorf("it needs %d bytes at offset %d of %s, which has %d; the file is truncated or from another export",
			e.length, e.offset, e.location, info.Size())
	case e.length > limitBytes:
		return nil, fmt.Errorf("with its weights the graph is over the limit of %d MiB", MaxFileBytes>>20)
	}
	f, err := root.Open(e.location)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	weights := make([]byte, e.length)
	_, err = f.ReadAt(weights, e.offset)
	return weights, err
}
