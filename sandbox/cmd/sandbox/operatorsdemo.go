package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/operators"
	"poolwright.dev/poolwright/sandbox/scenario"
	"poolwright.dev/poolwright/sandbox/workload"
)

func (w *world) startOnPremises(ctx context.Context) (err error) {
	w.onPremises, err = controlplane.Start(ctx, controlplane.Options{})
	return err
}

func operatedCluster() scenario.Cluster {
	nodes := scenario.NodeNames(4)
	return scenario.Cluster{
		Nodes: len(nodes), MaxUnavailable: 1,
		Reboot: machine.Reboot{Delay: 4 * beat, Silent: 2 * beat, NotReady: 2 * beat},
		Parts: []scenario.Part{
			scenario.Operator(operators.Longhorn{Nodes: nodes, Rebuild: 6 * beat, Volumes: []operators.Volume{{Name: "files", User: "n-2", Replicas: nodes[:2]}}}),
			scenario.Operator(operators.CloudNativePG{Nodes: nodes[:3], Switchover: 4 * beat, ReleaseScratch: true}),
			scenario.Operator(operators.KubeVirt{VMs: []operators.VM{{Name: "erp", Node: "n-3"}}, Migration: 4 * beat}),
			scenario.Operator(operators.Rook{Hosts: nodes[1:], Recovery: 10 * beat, Overlap: beat}),
			scenario.Sidecars(nodes...),
			scenario.Job("n-4", 15*time.Second, 0),
		},
	}
}

func (w *world) rollOperated(ctx context.Context) error {
	fmt.Println("\nFour nodes run stand-ins for Longhorn, CloudNativePG, KubeVirt and Rook, a service with sidecars, and a Job\n" +
		"on its only attempt. Like `ssh NODE sudo reboot`, the command reboot-node returns before its node goes down.")
	cluster := operatedCluster()
	trial, err := cluster.Start(ctx, w.onPremises)
	if err != nil {
		return err
	}
	const roll = "poolwright roll --selector " + workload.PoolSelector + " --exec reboot-node"
	rollErr := os.WriteFile(w.path("reboot-node"), []byte("#!/bin/sh\n"+trial.Rebooter.Command()+"\n"), 0o700) //nolint:gosec // It is a program.
	if rollErr == nil {
		rollErr = w.showAll(ctx, "kubectl config use-context "+onPremisesCluster, "kubectl get pdb --all-namespaces", roll+" --yes")
	}
	verdict, err := trial.Stop(ctx)
	if err := errors.Join(rollErr, err); err != nil {
		return err
	}

	problems := slices.Concat(verdict.Harm, verdict.Unfinished)
	for _, action := range []operators.Action{operators.BudgetRemoved, operators.Switchover, operators.Migration, operators.BudgetsSwap} {
		if verdict.Actions[action] == 0 {
			problems = append(problems, "it never happened that "+string(action))
		}
	}
	if len(problems) > 0 {
		return errors.New("the rollout broke its promises:\n  " + strings.Join(problems, "\n  "))
	}
	fmt.Printf("\nChecked: with no setting, each of the %d nodes was drained and rebooted once, one at a time. No VM, primary\n"+
		"or last replica was lost, Ceph recovered between hosts, and the Job kept its attempt. The operators' share:\n", cluster.Nodes)
	for _, action := range slices.Sorted(maps.Keys(verdict.Actions)) {
		fmt.Printf("  %d × %s\n", verdict.Actions[action], action)
	}
	return nil
}
