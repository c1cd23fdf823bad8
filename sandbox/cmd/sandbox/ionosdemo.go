package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	smallExample = "examples/ionos.yaml"
	bigExample   = "examples/ionos-replace.yaml"
	smallNodes   = 4
	tenantPods   = 11
)

// demoIONOS moves a running workload to bigger nodes, and fails if any claim is untrue.
func demoIONOS(ctx context.Context, w *world) error {
	started := time.Now()
	err := tell(ctx,
		chapter{"Create an autoscaled pool, and run a workload on it", w.createSmallPool},
		chapter{"Ask for more memory", w.askForMemory},
		chapter{"Move to bigger nodes", w.moveToBigPool})
	if err == nil {
		fmt.Printf("\nDone in %s, against a stand-in for IONOS Cloud. To try your own commands: make sandbox\n", time.Since(started).Round(time.Second))
	}
	return err
}

func (w *world) createSmallPool(ctx context.Context) error {
	if err := w.showAll(ctx, "poolwright apply --yes -f "+smallExample); err != nil {
		return err
	}
	fmt.Printf("\nThe autoscaler grows the pool to %d nodes, for two services with disruption budgets.\n", smallNodes)
	cluster, client, team := w.ionos.cluster, w.ionos.plane.Client, map[string]string{"team": "data"}
	if err := cluster.EditPool("workers", func(p *ionoscloud.Properties) { p.NodeCount = smallNodes }); err != nil {
		return err
	}
	err := wait.PollUntilContextCancel(ctx, beat, false, func(context.Context) (bool, error) {
		p, _ := cluster.Pool("workers")
		return p.Idle, nil
	})
	if err != nil {
		return err
	}
	err = workload.Create(ctx, client, nodeAgent(),
		workload.Deployment("ingest", tenantPods-3, workload.Pod{CPU: "1", NodeSelector: team}), workload.PDB("ingest", "25%"),
		workload.Deployment("query", 3, workload.Pod{CPU: "1", NodeSelector: team}), workload.PDB("query", "1"))
	if err := errors.Join(err, workload.Settle(ctx, client)); err != nil {
		return err
	}
	return w.showAll(ctx, "poolwright plan --detailed-exitcode -f "+smallExample)
}

func (w *world) askForMemory(ctx context.Context) error {
	text, err := os.ReadFile(w.checkout + "/" + smallExample)
	if err != nil {
		return err
	}
	edited := w.path("more-memory.yaml")
	if err := os.WriteFile(edited, []byte(strings.Replace(string(text), "ramSize: 8192", "ramSize: 16384", 1)), 0o600); err != nil {
		return err
	}
	return w.show(ctx, os.Stdout, exitFailed, "poolwright plan -f "+edited)
}

func (w *world) moveToBigPool(ctx context.Context) error {
	cluster, client := w.ionos.cluster, w.ionos.plane.Client
	watcher, err := witness.Start(ctx, client, witness.Options{})
	if err != nil {
		return err
	}
	applyErr := w.showAll(ctx, "poolwright apply --yes -f "+bigExample)
	report, err := watcher.Stop(ctx)
	if err := errors.Join(applyErr, err, workload.Settle(ctx, client), w.showAll(ctx, "poolwright get nodes -f "+bigExample)); err != nil {
		return err
	}
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: workload.AppLabel + " in (ingest,query)"})
	if err != nil {
		return err
	}
	moved := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return !workload.Ready(&pod) || !strings.HasPrefix(pod.Spec.NodeName, "workers-2-")
	})
	problems := report.Violations()
	for i, turn := range report.Turns {
		if i > 0 && turn.Cordoned.Before(report.Turns[i-1].Drained) || turn.Drained.IsZero() {
			problems = append(problems, "node "+turn.Node+" did not drain by itself, under the budget of one")
		}
	}
	for _, pod := range cluster.Undrained() {
		problems = append(problems, "pod "+pod+" was on a node when that was deleted")
	}
	if _, left := cluster.Pool("workers"); left || len(report.Turns) != smallNodes || len(moved) != tenantPods {
		problems = append(problems, fmt.Sprintf("%d nodes were drained, %d pods run on the new pool, and whether the old one is left is %t", len(report.Turns), len(moved), left))
	}
	if len(problems) > 0 {
		return errors.New("the move broke its promises:\n  " + strings.Join(problems, "\n  "))
	}
	fmt.Printf("\nChecked: all %d pods run on the bigger nodes, and the old pool is gone. A watcher on the API server saw its\n"+
		"%d nodes drain one at a time, with %d evictions, all within their disruption budgets.\n", len(moved), len(report.Turns), report.Evictions)
	return nil
}
