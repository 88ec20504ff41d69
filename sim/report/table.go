package report

import (
	"fmt"
	"io"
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
	fmt.Fprintf(&text, "POLICY\tENERGY (%s)\tOVER FLOOR\tDEADLINES MET\tMEAN MAKESPAN (s)\tCOMPLETED\tDECISION (µs)\tFALLBACKS\n", unit)
	for _, r := range rows {
		energy, makespan, met := fmt.Sprintf("%.2f", r.EnergyJ/scale), fmt.Sprintf("%.1f", r.MakespanMeanS), "-"
		if r.DeadlineHitRate != nil {
			met = fmt.Sprintf("%.1f%%", 100**r.DeadlineHitRate)
		}
		if ci := r.CI95; ci != nil {
			energy += fmt.Sprintf(" ±%.2f", ci.EnergyJ/scale)
			makespan += fmt.Sprintf(" ±%.1f", ci.MakespanMeanS)
			if ci.DeadlineHitRate != nil {
				met += fmt.Sprintf(" ±%.1f", 100**ci.DeadlineHitRate)
			}
		}
		fmt.Fprintf(&text, "%s\t%s\t%.3f\t%s\t%s\t%.1f%%\t%.2f\t%d\n",
			r.Policy, energy, r.OverFloor(), met, makespan, 100*r.CompletedRate, r.DecisionMeanUs, r.Fallbacks)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}
