package observation

// The two row types below are the only definition of the columns:
// docs/observation.md is generated from their fields and comments. Fields are
// only ever appended, and Version goes up when they are.

// Task is the row that describes the task being placed and its surroundings.
type Task struct {
	RuntimeS          float32 // Expected run time on reference cores.
	Cores             float32 // Cores that the task holds.
	MemoryBytes       float32 // Memory that the task holds.
	InputBytes        float32 // Size of all its inputs.
	OutputBytes       float32 // Expected size of all its outputs.
	Priority          float32 // Its workflow's priority.
	HasDeadline       float32 // 1 if the workflow has a deadline. If 0, deadlines and slack are 1e9.
	DeadlineS         float32 // The task's share of the deadline; negative once it has passed.
	WorkflowDeadlineS float32 // The workflow's deadline; negative once it has passed.
	RankS             float32 // Upward rank: the longest path after this task, at mean speed and bandwidth.
	PathAfterS        float32 // The longest chain of run times after this task, on the cluster's fastest node.
	WorkAfterCoreS    float32 // Work in the workflow's other unplaced tasks, on reference cores.
	Children          float32 // Tasks that wait directly for this one.
	ReadyCoreS        float32 // Work in the other tasks that are ready now, on reference cores.
	LoadCores         float32 // Reference cores that the last twenty or so workflows kept busy.
	CapacityCores     float32 // Cores times speed, summed over the eligible nodes.
	BestSpeed         float32 // The highest speed of an eligible node.
	BestFinishS       float32 // The earliest `finish_s` of an eligible node.
	LeastEnergyJ      float32 // The least `added_energy_j` of an eligible node.
	FloorEnergyJ      float32 // The least `full_energy_j` of an eligible node.
	BaseWatts         float32 // What the whole cluster draws with nothing to do.
	Workflows         float32 // Unfinished workflows, this one included.
	MeanStartS        float32 // The mean `start_s` of the eligible nodes.
	MissRate          float32 // Share of deadlines that the last hundred or so completed workflows missed; 0.1 at first.
	DelayShare        float32 // Share of the time from placement to finish that the last hundred or so tasks spent before their start.
}

// Node is the row that describes one node, and what placing the task there
// would bring. The estimates, from TransferS on, are 0 on an ineligible node.
type Node struct {
	Eligible       float32 // 1 if the task may be placed here.
	Cloud          float32 // 1 in the cloud tier, 0 in the edge tier.
	Cores          float32 // All its cores.
	Speed          float32 // Speed of one core; the reference core is 1.
	MemoryBytes    float32 // All its memory; 0 if it has no stated limit.
	BandwidthBps   float32 // Bytes a second on its link: as stated, or as measured if that is less.
	IdleWatts      float32 // Power when awake with no task running.
	BusyWatts      float32 // Power with every core in use.
	BaseWatts      float32 // Power when asleep, or idle power if it never sleeps.
	Asleep         float32 // 1 if it would have to wake.
	Utilisation    float32 // Running cores divided by cores, before this task. Load that is not Verge's counts too, up to 1 in all.
	MemoryUsed     float32 // Share of its memory that running tasks hold.
	ClaimedCores   float32 // Cores of all unfinished tasks placed here, running or not.
	HeldInputBytes float32 // Bytes of the task's inputs that this node holds.
	LinkBacklogS   float32 // Until its incoming link is free.
	TransferS      float32 // Until the task's inputs have arrived.
	StartS         float32 // Until the task starts.
	WaitS          float32 // `start_s` less `transfer_s`.
	RunS           float32 // The task's run time here.
	FinishS        float32 // Until the task finishes.
	SlackS         float32 // The task's `deadline_s` less `finish_s`.
	AddedEnergyJ   float32 // The node's projected energy with the task, less that without.
	FullEnergyJ    float32 // The task's share of the node's energy above its base, were the node full.
	AwakeS         float32 // How long the node stays awake without the task; 0 if it never sleeps.
	OutputS        float32 // Time for the task's outputs to leave, towards the first local node if there is one.
}
