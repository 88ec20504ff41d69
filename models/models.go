// Package models embeds the trained models that ship with Verge. The folders below
// it hold the formats of models and the runtime that runs them.
package models

import (
	"embed"
	"io/fs"
)

//go:embed default
var shipped embed.FS

// Default returns the folder of the policy named default.
func Default() fs.FS {
	dir, _ := fs.Sub(shipped, "default") // fails only on a malformed name
	return dir
}
