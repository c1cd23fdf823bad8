package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/view"
)

// nodeOut is a node in maintenance, in the form of -o json.
type nodeOut struct {
	Name   string                `json:"name"`
	State  view.MaintenanceState `json:"state"`
	Ready  bool                  `json:"ready"`
	By     string                `json:"by"`
	Reason string                `json:"reason,omitempty"`
	Since  time.Time             `json:"since"`
}

func (a *App) listMaintenance(ctx context.Context, output report.Format) error {
	on, _, err := a.Connection.connect()
	if err != nil {
		return err
	}
	v, err := on.Cluster.Read(ctx)
	if err != nil {
		return err
	}
	nodes, rows := []nodeOut{}, [][]string{}
	for _, node := range v.Nodes() {
		m := node.Maintenance
		if m == nil {
			continue
		}
		state := m.State
		if !node.Cordoned() && (state == view.Draining || state == view.Drained) {
			state = "uncordoned"
		}
		nodes = append(nodes, nodeOut{node.Name, state, node.Ready, m.By, m.Reason, m.Since})
		rows = append(rows, []string{node.Name, string(state), strconv.FormatBool(node.Ready), report.Duration(time.Since(m.Since)), m.By, m.Reason})
	}
	switch {
	case output.IsData():
		return report.Data(a.Out, output, nodes)
	case len(rows) == 0:
		fmt.Fprintln(a.Out, "No node is out.")
	default:
		report.Table(a.Out, []string{"NODE", "STATE", "READY", "FOR", "BY", "REASON"}, rows)
	}
	return nil
}
