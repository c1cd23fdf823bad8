package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/programs"
	"poolwright.dev/poolwright/sandbox/rack"
)

//go:embed join.yml
var joinPlaybook string

const maxJoinShare = 0.4

// raceJoins gives each run new hosts and a new cluster. The contenders take turns.
func raceJoins(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("join", flag.ExitOnError)
	workers := flags.Int("workers", 10, "how many hosts join")
	rounds := flags.Int("rounds", 3, "how often each contender runs")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *workers < 1 || *workers > 200 || *rounds < 1 {
		return errors.New("ask for 1 to 200 workers, and at least one round")
	}
	program, err := programs.Poolwright(ctx, os.Stderr)
	if err != nil {
		return err
	}
	contenders := [][]string{{program, "hosts", "scaleup", "-i", "hosts.ini", "--yes"}, {"ansible-playbook", "-i", "hosts.ini", "join.yml"}}
	rows := table{{"Round", "Poolwright", "Ansible", "Share"}}
	var totals [2]float64
	for round := range *rounds {
		var times [2]float64
		for i, command := range contenders {
			progressf("round %d: %s", round+1, filepath.Base(command[0]))
			took, err := timeJoin(ctx, *workers, command)
			if err != nil {
				return err
			}
			times[i], totals[i] = took.Seconds(), totals[i]+took.Seconds()
		}
		rows.add(round+1, seconds(times[0]), seconds(times[1]), fmt.Sprintf("%.2f", times[0]/times[1]))
	}
	rows.print()
	fmt.Println("\n" + hardware())
	return judge([]target{{fmt.Sprintf("Time to join %d workers, as a share of Ansible's", *workers), totals[0] / totals[1], maxJoinShare}})
}

func timeJoin(ctx context.Context, workers int, command []string) (took time.Duration, err error) {
	r, err := rack.Start(ctx, os.Stderr)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.Stop()) }()
	client, err := prepareJoin(ctx, r, workers)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	out, err := r.Command(ctx, command[0], command[1:]...).CombinedOutput()
	if took = time.Since(began); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", command[0], err, out)
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/compute=true"})
	if err != nil {
		return 0, err
	}
	ready := slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
	if len(ready) != workers {
		return 0, fmt.Errorf("%s left %d of %d workers Ready and labelled\n%s", command[0], len(ready), workers, out)
	}
	return took, nil
}

// prepareJoin returns once the master is at rest, and the files of both contenders are written.
func prepareJoin(ctx context.Context, r *rack.Rack, workers int) (kubernetes.Interface, error) {
	names := []string{"m1"}
	for i := range workers {
		names = append(names, fmt.Sprint("w", i+1))
	}
	hosts, err := r.Add(ctx, names...)
	if err != nil {
		return nil, err
	}
	client, err := hosts[0].Init(ctx)
	if err != nil {
		return nil, err
	}
	// ssh finds its files by the user's entry, and not by HOME.
	inventory := fmt.Appendf(nil, `[all:vars]
ansible_user=ops
ansible_become=true
ansible_ssh_private_key_file=%[1]s/.ssh/id_ed25519
ansible_ssh_common_args=-o UserKnownHostsFile=%[1]s/.ssh/known_hosts
kubeadm_ignore_preflight_errors=%s
openshift_node_group_name=node-config-compute
[masters]
m1 ansible_host=%s
[nodes]
[new_nodes]
`, r.Dir, rack.IgnoredCheck, hosts[0].Address)
	for _, host := range hosts[1:] {
		inventory = fmt.Appendf(inventory, "%s ansible_host=%s\n", host.Name, host.Address)
	}
	return client, errors.Join(
		os.WriteFile(filepath.Join(r.Dir, "hosts.ini"), inventory, 0o600),
		os.WriteFile(filepath.Join(r.Dir, "join.yml"), []byte(joinPlaybook), 0o600))
}
