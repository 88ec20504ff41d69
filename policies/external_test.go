package policies_test

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/signed"
	"github.com/verge-runtime/verge/policies"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeAsPyTorchDoes writes a graph with its weights in a file beside it.
func writeAsPyTorchDoes(dir, name string, graph []byte) error {
	var model onnxpb.ModelProto
	if err := proto.Unmarshal(graph, &model); err != nil {
		return err
	}
	var weights []byte
	for _, t := range model.Graph.Initializer {
		data := t.RawData
		if t.FloatData != nil {
			data = must(binary.Append(nil, binary.LittleEndian, t.FloatData))
		}
		if data == nil {
			continue
		}
		t.ExternalData = []*onnxpb.StringStringEntryProto{
			{Key: new("location"), Value: new(name + ".data")},
			{Key: new("offset"), Value: new(strconv.Itoa(len(weights)))},
			{Key: new("length"), Value: new(strconv.Itoa(len(data)))},
		}
		t.DataLocation, t.RawData, t.FloatData = onnxpb.TensorProto_EXTERNAL.Enum(), nil, nil
		weights = append(weights, data...)
	}
	if len(weights) == 0 {
		return errors.New("the graph has no weights to move")
	}
	path := filepath.Join(dir, name)
	return errors.Join(os.WriteFile(path, must(proto.Marshal(&model)), 0o644), os.WriteFile(path+".data", weights, 0o644))
}

func TestAPolicyWithExternalWeightsDecidesTheSameAwayFromItsFolder(t *testing.T) {
	dir := t.TempDir()
	shipped := must((&policies.Source{Name: policies.Default}).Trained())
	err := errors.Join(
		writeAsPyTorchDoes(dir, bundle.NodeFile, shipped.Node),
		writeAsPyTorchDoes(dir, bundle.TierFile, shipped.Tier),
		os.WriteFile(filepath.Join(dir, bundle.ManifestFile), []byte(`{"format": 1, "observation_version": 1}`), 0o644),
	)
	if err != nil {
		t.Fatal(err)
	}
	read, uploaded := must(policies.Read(dir)), &policies.Source{}
	packed := must(os.Create(filepath.Join(t.TempDir(), "signed")))
	err = errors.Join(
		os.RemoveAll(dir),
		json.Unmarshal(must(json.Marshal(read)), uploaded),
		signed.Write(packed, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &signed.Policy{Bundle: read.Bundle}, nil),
		packed.Close(),
	)
	if err != nil {
		t.Fatal(err)
	}
	original, rng := mustLoad(t, policies.Default), rand.New(rand.NewPCG(1, 1))
	for name, source := range map[string]*policies.Source{"read": read, "uploaded": uploaded, "signed": must(policies.Read(packed.Name()))} {
		p := must(source.Load(""))
		for range 50 {
			o := randomObservation(rng, 24)
			if got, want := must(p.Place(o)), must(original.Place(o)); got != want {
				t.Errorf("%s: it chose %d, not %d", name, got, want)
			}
		}
		p.Close()
	}
}
