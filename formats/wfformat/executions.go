package wfformat

import "github.com/verge-runtime/verge/core/workflow"

// Executions calls yield on each task of an instance that has a run time, in the order
// of its execution, until that returns false.
func Executions(source string, text []byte, yield func(*workflow.HistoryRow) bool) error {
	in, executions, err := parse(source, source, text)
	if err != nil {
		return err
	}
	w, err := in.Build()
	if err != nil {
		return err
	}
	for _, e := range executions {
		t, stated := &w.Tasks[e.task], in.Tasks[e.task].RuntimeS
		run := workflow.Run{Type: w.TaskType(e.task), InputBytes: t.InputBytes, InputSizes: w.InputSizes(e.task), Host: workflow.Host{Node: e.node}}
		usage := workflow.UsageOf(e.peakBytes, e.meanCores)
		if stated != nil && *stated < 0 {
			return w.Errorf(e.task, "its run time (%g) is negative, so this is no record of a real run", *stated)
		} else if stated != nil && !yield(&workflow.HistoryRow{Run: run, RuntimeS: t.RuntimeS, OutputBytes: &t.OutputBytes, Usage: usage}) {
			break
		}
	}
	return nil
}
