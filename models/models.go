// Package models embeds the trained models that ship with Verge. The folders below
// it hold the formats of models and the runtime that runs them.
package models

import (
	"embed"
	"io/fs"
)

//go:embed default estimator
var shipped embed.FS

// Default returns the folder of the policy named default.
func Default() fs.FS { return folder("default") }

// ExampleEstimator returns the folder of the estimator named example.
func ExampleEstimator() fs.FS { return folder("estimator") }

func folder(name string) fs.FS {
	dir, _ := fs.Sub(shipped, name) // fails only on a malformed name
	return dir
}
