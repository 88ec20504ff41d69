package vergeyaml

// Dialect says which release's rules a workflow's text is read by. A gateway stores it with the
// text, so that an upgrade renames no task and no file.
type Dialect int

// The dialects. Their numbers are stored.
const (
	// FirstDialect drops the leading zeros of a range, and takes an output's name as it is written.
	// Its texts were accepted even if YAML dropped part of a value.
	FirstDialect   Dialect = 1
	PresentDialect Dialect = 2
)
