package vergeyaml

import "embed"

// Schemas holds workflow.schema.json and cluster.schema.json, for editors. They know the
// keys and their kinds; the readers check the rest.
//
//go:embed *.schema.json
var Schemas embed.FS
