package gateway

import (
	"log/slog"
	"runtime"
	"time"

	"github.com/prometheus/procfs"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/api"
)

// DefaultTimeout stops a task that gives no timeout of its own.
const DefaultTimeout = 24 * time.Hour

// Config sets up a gateway. Start from Defaults.
type Config struct {
	DataDir string
	Cluster *cluster.Cluster
	// Policy names the policy to start with. It is applied when it differs from what
	// the last start was given; otherwise the active policy stays.
	Policy   string
	CacheDir string // for compiled modules; default: in the data folder
	TaskUser string // empty for the gateway's own user
	TaskPath string
	Limits   Limits
	// MonitorEvery is the interval at which running tasks are sampled. With 0 only their totals are kept.
	MonitorEvery time.Duration

	// Ended workflows are removed, oldest first, once they pass either of these.
	RetainFor   time.Duration
	RetainBytes int64

	// Volatile leaves out every flush to the disk, for a folder that is thrown away.
	Volatile bool
	Log      *slog.Logger
	// AttemptEnded, if set, is called with the task and the path of its log, which may
	// not exist. It holds up the scheduler.
	AttemptEnded func(t api.Task, logPath string)
}

// Limits bounds what clients may ask for.
type Limits struct {
	WorkflowBytes   int64 // of one workflow's text
	FilesBytes      int64 // of the files that come with it
	Tasks           int   // in one workflow
	QueuedWorkflows int   // unfinished at once
	QueuedTasks     int   // in those workflows
}

// Defaults returns the settings of a gateway on this machine alone.
func Defaults() Config {
	return Config{
		Cluster:   ThisMachine(),
		TaskPath:  "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		Limits:    Limits{WorkflowBytes: 2 << 20, FilesBytes: 1 << 30, Tasks: 10_000, QueuedWorkflows: 10_000, QueuedTasks: 100_000},
		RetainFor: 30 * 24 * time.Hour, RetainBytes: 2 << 30, MonitorEvery: time.Second,
		Log: slog.New(slog.DiscardHandler),
	}
}

// ThisMachine is a cluster of one node with this machine's cores and memory. Its
// watts are a small board's, as they cannot be measured.
func ThisMachine() *cluster.Cluster {
	cores := runtime.NumCPU()
	n := cluster.Node{Name: "local", Local: true, Cores: cores, Speed: 1, BandwidthBps: cluster.DefaultBandwidthBps, IdleWatts: 3, BusyWatts: 3 + 2*float64(cores)}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			n.MemoryBytes = float64(*memory.MemTotalBytes)
		}
	}
	return &cluster.Cluster{Latency: cluster.DefaultLatency, Nodes: []cluster.Node{n}}
}
