package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/report"
)

func (a *App) describeCommand() *cobra.Command {
	var source PoolSource
	var output report.Format
	cmd := &cobra.Command{
		Use:     "describe [POOL...]",
		Short:   "Show pools in full, and how to run a workload on them",
		Example: a.Examples("describe -f pool.yaml", "describe default"+exampleCluster),
		RunE: func(cmd *cobra.Command, names []string) error {
			pools, err := a.statuses(cmd.Context(), &source, names, (*engine.Engine).Inspect)
			if err != nil {
				return err
			}
			if output.IsData() {
				return report.Data(a.Out, output, pools)
			}
			for i := range pools {
				if i > 0 {
					fmt.Fprintln(a.Out)
				}
				a.describe(&pools[i], output == report.Wide)
			}
			return nil
		},
	}
	a.AddPoolFlags(cmd, &source)
	AddOutputFlag(cmd, &output)
	return cmd
}

func (a *App) describe(p *engine.PoolStatus, wide bool) {
	fmt.Fprintln(a.Out, StyleOf(a.Out).Bold(report.Clean(fmt.Sprintf("Pool %s on cluster %s", p.Name, p.Cluster.Name))))
	fact := func(name, value string) {
		if value != "" {
			fmt.Fprintf(a.Out, "  %-21s %s\n", report.Clean(name), report.Clean(value))
		}
	}
	if p.State == engine.StateAbsent {
		fact("State", "absent; apply creates it")
		return
	}
	fact("State", fmt.Sprintf("%s, with %d of %s usable and %d outdated", p.State, p.Ready, report.Count(p.Size, "node"), p.Outdated))
	fact("Waiting for", p.Waiting)
	fact("Messages", strings.Join(p.Messages, "; "))
	fact("ID", p.ID)
	fact("Autoscaled", map[bool]string{true: "yes"}[p.Autoscaled])
	fact("Deletion protection", map[bool]string{true: "on"}[p.Shape.Protected])
	for _, setting := range p.Shape.Settings {
		fact(setting.Field, setting.String())
	}
	for _, listed := range p.Facts {
		fact(listed.Name, listed.Value)
	}
	fact("Reservation", strings.Join(capacityText(p.Capacity), " "))
	for _, zone := range p.Shape.Zones[:len(p.Zones)] {
		parts := []string{report.Count(p.Shape.PerZone, "node")}
		for _, setting := range zone.Settings {
			parts = append(parts, setting.Field+" "+setting.String())
		}
		fact("Zone "+zone.Name, strings.Join(parts, ", "))
	}
	fact("Labels", cmp.Or(labels.Set(p.Shape.Labels).String(), "none"))
	fact("Taints", cmp.Or(taintsText(p.Shape), "none"))
	if len(p.Nodes) > 0 {
		fmt.Fprintln(a.Out)
		a.printNodes(p.Nodes, wide, false)
	}
	fmt.Fprintln(a.Out)
	writePlacement(a.Out, p.Placement)
}

func taintsText(shape pool.Shape) string {
	texts := make([]string, len(shape.Taints))
	for i := range shape.Taints {
		texts[i] = shape.Taints[i].ToString()
	}
	return strings.Join(texts, ",")
}
