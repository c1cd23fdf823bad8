package hostscmd

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/report"
)

func writeScaleup(w io.Writer, style report.Style, s *hosts.Scaleup, roster *hosts.Roster) {
	c := s.Cluster
	fmt.Fprintln(w, style.Bold(report.Clean(fmt.Sprintf("Cluster %s (%s) has %s, with %s.", c.Name, c.Flavour(), report.Count(s.Nodes, "node"), report.Count(s.Masters, "master")))))
	if len(s.Additions) == 0 {
		writeGroups(w, roster)
	} else {
		way := map[hosts.Method]string{hosts.ByKubeadm: "with kubeadm", hosts.ByPlaybook: "with openshift-ansible", hosts.ByApproval: "by approving their certificates"}
		fmt.Fprintf(w, "\nTo add from %s, %s:\n", report.Clean(s.File), way[s.Method])
		writeAdditions(w, s)
	}
	failures, warnings := s.Findings()
	writeList(w, style.Notice("Warnings:"), warnings)
	writeList(w, style.Bad("Failed checks:"), failures)
	if len(failures) == 0 && len(s.Additions) > 0 {
		fmt.Fprintf(w, "\n%s\n", style.Good("All checks passed."))
	}
}

func writeAdditions(w io.Writer, s *hosts.Scaleup) {
	steps := map[hosts.Stage]string{hosts.Fresh: "join", hosts.HalfJoined: "reset,join", hosts.Registered: "finish"}
	if s.Method == hosts.ByPlaybook {
		steps[hosts.HalfJoined] = "join again"
	}
	rows := make([][]string, len(s.Additions))
	for i, h := range s.Additions {
		role, step, taints := "node", steps[h.Stage], make([]string, len(h.Taints))
		if h.ControlPlane {
			role = "master"
		}
		if h.Cordoned {
			role += ",unschedulable"
		}
		if len(h.Failures) > 0 {
			step = ""
		}
		for j, taint := range h.Taints {
			taints[j] = taint.ToString()
		}
		rows[i] = []string{h.Host, fmt.Sprint(h.Line), h.Node, role, step, labels.Set(h.Labels).String(), strings.Join(taints, ",")}
	}
	report.Table(w, []string{"HOST", "LINE", "NODE", "ROLE", "STEPS", "LABELS", "TAINTS"}, rows)
}

// writeGroups shows what was found in place of new hosts, since a misplaced line is the usual cause.
func writeGroups(w io.Writer, roster *hosts.Roster) {
	fmt.Fprintf(w, "\nThere are no new hosts in %s. Its groups are:\n", report.Clean(roster.File))
	var rows [][]string
	for _, g := range roster.Groups {
		var names []string
		for _, host := range g.Hosts() {
			names = append(names, fmt.Sprintf("%s (line %d)", host.Name, host.At(g.Name).Line))
		}
		if g.At.Line > 0 {
			rows = append(rows, []string{g.Name, fmt.Sprint(g.At.Line), report.Names(names)})
		}
	}
	report.Table(w, []string{"GROUP", "LINE", "HOSTS"}, rows)
}

func writeList(w io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	for _, item := range items {
		fmt.Fprintln(w, " ", report.Clean(item))
	}
}

func writeScaledUp(w io.Writer, style report.Style, s *hosts.Scaleup) {
	var joined, failed []string
	for _, h := range s.Additions {
		switch line := h.Host + " is Ready as node " + h.Node; {
		case h.Error != "":
			failed = append(failed, h.Host+": "+h.Error)
		case h.Stage != hosts.Ready:
			failed = append(failed, h.Host+": skipped, as it failed its checks")
		case len(h.MovedTo) > 0:
			joined = append(joined, line+", and now in "+strings.Join(h.MovedTo, " and "))
		default:
			joined = append(joined, line)
		}
	}
	writeList(w, style.Good("Joined:"), joined)
	writeList(w, style.Bad("Not joined:"), failed)
	writeList(w, style.Bad("Still listed as new:"), s.Unmoved)
	writeList(w, style.Notice("Left to do:"), s.Advice)
}

func writeRemoval(w io.Writer, style report.Style, m *hosts.Removal) {
	defer writeList(w, style.Notice("Warnings:"), m.Warnings)
	if len(m.Departures) == 0 {
		fmt.Fprintln(w, "There is no host to remove.")
		return
	}
	fmt.Fprintln(w, style.Bold(report.Clean(fmt.Sprintf("To remove from cluster %s (%s) and from %s:", m.Cluster.Name, m.Cluster.Flavour(), m.File))))
	rows := make([][]string, len(m.Departures))
	for i, d := range m.Departures {
		var steps []string
		for _, step := range []struct {
			name string
			due  bool
		}{{"drain", d.Node != ""}, {"leave etcd", d.LeavesEtcd}, {"reset", d.Reset}, {"delete the Node", d.Node != ""}, {"unlist", true}} {
			if step.due {
				steps = append(steps, step.name)
			}
		}
		rows[i] = []string{d.Host, d.Node, strings.Join(steps, ", ")}
	}
	report.Table(w, []string{"HOST", "NODE", "STEPS"}, rows)
}
