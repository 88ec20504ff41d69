package api

import "time"

// Part is something that an ended workflow keeps on the gateway.
type Part string

// The parts.
const (
	OwnFiles       Part = "files"
	Intermediates  Part = "intermediates"
	Logs           Part = "logs"
	Results        Part = "results"
	PublishedEntry Part = "published"
	WholeRecord    Part = "record" // seen only in the log and the metrics
)

// RemovalReason is the limit for which a Part went before its time.
type RemovalReason string

// The reasons.
const (
	RetainSize RemovalReason = "retain_size"
	DiskSpace  RemovalReason = "disk_space"
)

// Removal is a Part that has gone before its time.
type Removal struct {
	What   Part          `json:"what"`
	Reason RemovalReason `json:"reason"`
	Bytes  int64         `json:"bytes"` // some of which others may still share
	At     time.Time     `json:"at"`
}

func (r Removal) String() string {
	what := map[Part]string{OwnFiles: "own files were", Intermediates: "intermediate files were", PublishedEntry: "published entry was"}[r.What]
	if what == "" {
		what = string(r.What) + " were"
	}
	why := "to stay within --retain-size"
	if r.Reason == DiskSpace {
		why = "because the gateway's disk was nearly full"
	}
	return "its " + what + " removed at " + r.At.Format(time.RFC3339) + ", " + why
}
