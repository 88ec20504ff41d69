// Package verge embeds the sources that a Go guest needs, for `verge policy new`. The
// program is in cmd/verge, and docs/architecture.md says what the other folders are for.
package verge

import "embed"

// GuestSDK holds them at their paths in this module.
//
//go:embed LICENSE core/observation/columns.go core/observation/observation.go wasm/guest/guest.go wasm/guest/exports_wasip1.go
var GuestSDK embed.FS
