// Package modules embeds the built heuristics, which `make wasm` writes.
package modules

import (
	"compress/gzip"
	"embed"
	"io"
)

//go:embed *.wasm.gz
var built embed.FS

// Names lists the heuristics.
func Names() []string { return []string{"random", "eft", "eda", "ees", "thrift"} }

// Read returns the module of one of Names.
func Read(name string) ([]byte, error) {
	f, err := built.Open(name + ".wasm.gz")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
