package wfformat

import "github.com/verge-runtime/verge/core/workflow"

// Executions calls yield on each task of an instance that has a run time, in the order
// of its execution, until that returns false.
func Executions(source string, text []byte, yield func(*workflow.HistoryRow) bool) error {
	b, err := build(source, source, text)
	if err != nil {
		return err
	}
	for _, e := range b.in.Workflow.Execution.Tasks {
		i := b.index[e.ID]
		t := &b.w.Tasks[i]
		row := &workflow.HistoryRow{Run: workflow.Run{Type: b.w.TaskType(i), InputBytes: t.InputBytes}, RuntimeS: t.RuntimeS, OutputBytes: &t.OutputBytes}
		if len(e.Machines) > 0 {
			row.Node = e.Machines[0]
		}
		if e.RuntimeS != nil && !yield(row) {
			break
		}
	}
	return nil
}
