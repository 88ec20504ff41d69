package api

// PlaceRequest asks where a task should run, on nodes that the caller keeps track of.
type PlaceRequest struct {
	Task      PlaceTask   `json:"task"`
	Nodes     []PlaceNode `json:"nodes"`
	UplinkBps float64     `json:"uplink_bytes_per_s"`
}

// PlaceTask is the task of a PlaceRequest.
type PlaceTask struct {
	RuntimeS    float64 `json:"runtime_s"`
	Cores       int     `json:"cores"`
	MemoryBytes float64 `json:"memory_bytes"`
	DeadlineS   float64 `json:"deadline_s"`
	Priority    int     `json:"priority"`
}

// PlaceNode is one node of a PlaceRequest, and its state.
type PlaceNode struct {
	Name         string      `json:"name"`
	Tier         string      `json:"tier"`
	Cores        int         `json:"cores"`
	Speed        float64     `json:"speed"`
	MemoryBytes  float64     `json:"memory_bytes"`
	BandwidthBps float64     `json:"bandwidth_bytes_per_s"`
	IdleWatts    float64     `json:"idle_watts"`
	BusyWatts    float64     `json:"busy_watts"`
	Sleep        *PlaceSleep `json:"sleep"`

	Ineligible      bool    `json:"ineligible"`
	InputBytes      float64 `json:"input_bytes"` // of the task's inputs, which this node holds
	BusyCores       int     `json:"busy_cores"`
	BusyMemoryBytes float64 `json:"busy_memory_bytes"`
	BusyForS        float64 `json:"busy_for_s"`
}

// PlaceSleep describes a node that can sleep.
type PlaceSleep struct {
	Asleep bool    `json:"asleep"`
	Watts  float64 `json:"watts"`
	AfterS float64 `json:"after_s"`
	WakeS  float64 `json:"wake_s"`
}

// Placement is the answer to a PlaceRequest.
type Placement struct {
	Node          string  `json:"node"`
	Policy        string  `json:"policy"`
	PolicyVersion string  `json:"policy_version"`
	FinishS       float32 `json:"finish_s"`
	AddedEnergyJ  float32 `json:"added_energy_j"`
}
