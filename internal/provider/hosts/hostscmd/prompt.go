package hostscmd

import (
	"bufio"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/report"
)

// promptForNodes asks for the nodes to add to an installer file.
func (a commands) promptForNodes(roster *hosts.Roster, cluster *hosts.Cluster) error {
	fmt.Fprintln(a.Err, report.Clean(fmt.Sprintf("Every host of %s has joined cluster %s. Name the nodes to add, and end with an empty line.", roster.File, cluster.Name)))
	// A terminal hands over one line at a time, so this buffer takes nothing of a later answer.
	answers := bufio.NewScanner(a.In)
	ask := func(question string) string {
		fmt.Fprint(a.Err, question+": ")
		answers.Scan()
		return strings.TrimSpace(answers.Text())
	}
	var nodes []inventory.NewNode
	named := map[string]bool{}
	for {
		name := ask("Host name or address")
		switch {
		case name == "" && len(nodes) == 0:
			return nil
		case name == "":
			return roster.Add(nodes)
		case roster.Host(name) != nil || named[name] || strings.ContainsAny(name, " \t"):
			fmt.Fprintln(a.Err, "That is listed already, or is more than one name.")
			continue
		}
		for !named[name] {
			set, err := labels.ConvertSelectorToLabelsMap(ask("Its labels, like region=primary,zone=east"))
			if named[name] = err == nil; err == nil {
				nodes = append(nodes, inventory.NewNode{ConnectTo: name, Labels: set})
			}
		}
	}
}
