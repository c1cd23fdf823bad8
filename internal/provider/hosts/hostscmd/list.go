package hostscmd

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/cli"
	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/report"
)

// glancePatience keeps a stale kubeconfig from holding up a list that is useful without it.
const glancePatience = 10 * time.Second

func (a commands) listCommand() *cobra.Command {
	var files hosts.Files
	var output report.Format
	var ansibleJSON, offline bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Show an inventory's hosts, and whether each has joined",
		Example: a.Examples("hosts list -i hosts.ini", "hosts list -c", "hosts list -i hosts.yaml --ansible-json"),
		RunE: func(cmd *cobra.Command, args []string) error {
			roster, args, err := a.readRoster(cmd.Context(), files, args)
			switch {
			case err != nil:
				return err
			case len(args) > 0:
				return fmt.Errorf("list takes no arguments; if %q is an inventory, put -i before it", args[0])
			case ansibleJSON:
				return roster.WriteAnsibleJSON(a.Out)
			}
			var cluster *hosts.Cluster
			if !offline {
				cluster = a.glanceAtCluster(cmd.Context())
			}
			listings, problems := roster.List(cluster)
			if !output.IsData() {
				a.printHosts(listings, cluster != nil, output == report.Wide)
			} else if err := report.Data(a.Out, output, listings); err != nil {
				return err
			}
			for _, problem := range problems {
				err = cli.Exit(a.Finish(problem))
			}
			return err
		},
	}
	addRosterFlags(cmd, &files)
	cli.AddOutputFlag(cmd, &output)
	cmd.Flags().BoolVar(&ansibleJSON, "ansible-json", false, "print what ansible-inventory --list does, with every variable")
	cmd.Flags().BoolVar(&offline, "offline", false, "do not ask the cluster which hosts have joined")
	cmd.MarkFlagsMutuallyExclusive("ansible-json", "output")
	return cmd
}

// glanceAtCluster returns nil if no cluster is at hand.
func (a commands) glanceAtCluster(ctx context.Context) *hosts.Cluster {
	if !a.Connection.Configured() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	cluster, err := a.hostsCluster(ctx)
	if err != nil {
		a.Warn("it is not shown which hosts have joined: %v", err)
	}
	return cluster
}

func (a commands) printHosts(listings []hosts.Listing, withCluster, wide bool) {
	header, rows := []string{"HOST", "ROLES", "LINES"}, make([][]string, len(listings))
	if withCluster {
		header = append(header, "NODE", "STATUS")
	}
	if wide {
		header = append(header, "ADDRESS", "GROUPS")
	}
	for i, l := range listings {
		var lines, groups []string
		for _, mention := range l.Mentions {
			line := strconv.Itoa(mention.Line)
			if mention.File != "" {
				line = filepath.Base(mention.File) + ":" + line
			}
			lines, groups = append(lines, line), append(groups, mention.Group)
		}
		rows[i] = []string{l.Host, strings.Join(l.Roles, ","), strings.Join(slices.Compact(lines), ",")}
		if withCluster {
			rows[i] = append(rows[i], l.Node, l.Status)
		}
		if wide {
			rows[i] = append(rows[i], l.Address, strings.Join(slices.Compact(groups), ","))
		}
		rows[i] = append(rows[i], labels.Set(l.Labels).String())
	}
	report.Table(a.Out, append(header, "LABELS"), rows)
}
