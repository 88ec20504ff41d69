package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteTable prints rows for people to read.
func WriteTable(w io.Writer, rows []Row) error {
	scale, unit := 1.0, "J"
	for _, larger := range []string{"kJ", "MJ", "GJ"} {
		if rows[0].EnergyFloorJ >= 1000*scale {
			scale, unit = 1000*scale, larger
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "POLICY\tENERGY (%s)\tOVER FLOOR\tDEADLINES MET\tMEAN MAKESPAN (s)\tCOMPLETED\tDECISION (µs)\tFALLBACKS", unit)
	paid := slices.ContainsFunc(rows, func(r Row) bool { return r.Cost > 0 })
	if paid {
		text.WriteString("\tPAID HOURS\tCOST")
	}
	for _, r := range rows {
		energy, makespan, met := fmt.Sprintf("%.2f", r.EnergyJ/scale), fmt.Sprintf("%.1f", r.MakespanMeanS), percent(r.DeadlineHitRate)
		if ci := r.CI95; ci != nil {
			energy += fmt.Sprintf(" ±%.2f", ci.EnergyJ/scale)
			makespan += fmt.Sprintf(" ±%.1f", ci.MakespanMeanS)
			if ci.DeadlineHitRate != nil {
				met += fmt.Sprintf(" ±%.1f", 100**ci.DeadlineHitRate)
			}
		}
		fmt.Fprintf(&text, "\n%s\t%s\t%.3f\t%s\t%s\t%.1f%%\t%.2f\t%d",
			r.Policy, energy, r.OverFloor(), met, makespan, 100*r.CompletedRate, r.DecisionMeanUs, r.Fallbacks)
		if paid {
			fmt.Fprintf(&text, "\t%.2f\t%.2f", r.PaidHours, r.Cost)
		}
	}
	if rows[0].ByWorkflow != nil {
		text.WriteString("\n\nWORKFLOW\tPOLICY\tRUNS\tSKIPPED\tDEADLINES MET\tMEAN MAKESPAN (s)")
	}
	for i := range rows[0].ByWorkflow {
		for _, r := range rows {
			w := &r.ByWorkflow[i]
			fmt.Fprintf(&text, "\n%s\t%s\t%d\t%d\t%s\t%.1f", w.Name, r.Policy, w.Runs, w.Skipped, percent(w.DeadlineHitRate), w.MakespanMeanS)
		}
	}
	text.WriteString("\n")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

func percent(rate *float64) string {
	if rate == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100**rate)
}
