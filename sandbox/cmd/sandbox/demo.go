package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	exitBlocked = 3
	gpuExample  = "-f examples/ibm-gpu.yaml"
	rollExample = "poolwright roll -f examples/ibm-classic.yaml"

	forecastPage = "bin/forecast.html"
	rolloutPage  = "bin/rollout.html"
)

// demo tells the product's main story with the built program, and fails if any claim is untrue.
func demo(ctx context.Context, w *world) error {
	started := time.Now()
	if err := os.MkdirAll(filepath.Join(w.checkout, filepath.Dir(forecastPage)), 0o750); err != nil {
		return err
	}
	err := tell(ctx,
		chapter{"Create a GPU pool from one file", w.createGPUPool},
		chapter{"Forecast an update, and find what would stop it", w.forecastRoll},
		chapter{"Update 12 classic workers under IBM's update ConfigMap", w.rollClassic},
		chapter{"Reboot the nodes under storage, a database and a VM", w.rollOperated})
	if err != nil {
		return err
	}
	fmt.Printf("\nDone in %s, against stand-ins for IBM Cloud and the operators.\nOpen %s and %s in a browser. To try your own commands: make sandbox\n",
		time.Since(started).Round(time.Second), forecastPage, rolloutPage)
	return nil
}

type chapter struct {
	title string
	play  func(context.Context) error
}

func tell(ctx context.Context, chapters ...chapter) error {
	for i, chapter := range chapters {
		fmt.Printf("\n== %d. %s ==\n", i+1, chapter.title)
		if err := chapter.play(ctx); err != nil {
			return err
		}
	}
	return nil
}

// show prints and runs a command whose words hold no spaces, and checks its exit code.
func (w *world) show(ctx context.Context, out io.Writer, wantExit int, line string) error {
	fmt.Printf("\n$ %s\n", line)
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.Trim(word, "'")
	}
	command := exec.CommandContext(ctx, w.path(words[0]), words[1:]...)
	command.Dir, command.Env = cmp.Or(w.workdir, w.checkout), append(os.Environ(), w.env()...)
	command.Env = append(command.Env, "PATH="+w.dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	command.Stdout, command.Stderr = out, out
	err := command.Run()
	if command.ProcessState == nil {
		return err
	}
	if got := command.ProcessState.ExitCode(); got != wantExit {
		return fmt.Errorf("`%s` exited with %d, not %d", line, got, wantExit)
	}
	return nil
}

// showAll shows commands that must all succeed.
func (w *world) showAll(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		if err := w.show(ctx, os.Stdout, 0, line); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) createGPUPool(ctx context.Context) error {
	nodes := w.vpc.plane.Client.CoreV1().Nodes()
	selection := metav1.ListOptions{LabelSelector: "ibm-cloud.kubernetes.io/worker-pool-name=pipelines-l4"}
	history, err := nodes.Watch(ctx, selection)
	if err != nil {
		return err
	}
	defer history.Stop()
	if err := w.showAll(ctx, "poolwright apply --yes "+gpuExample); err != nil {
		return err
	}
	now, err := nodes.List(ctx, selection)
	if err != nil {
		return err
	}
	if len(now.Items) != 1 || !hasGPU(&now.Items[0]) {
		return errors.New("apply ended before the pool had one node with an allocatable GPU")
	}
	fmt.Println("\nA watch on the API server saw these versions of the Node:")
	if err := replay(history, now.Items[0].ResourceVersion); err != nil {
		return err
	}
	fmt.Println("Checked: the node had both taints from its first moment.")
	return w.showAll(ctx, "poolwright plan --detailed-exitcode "+gpuExample)
}

// replay prints a Node's history up to a version, and fails if the example's taints were ever missing.
func replay(history watch.Interface, until string) error {
	previous := ""
	for event := range history.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		if !isNode {
			break
		}
		var taints []string
		for _, taint := range node.Spec.Taints {
			if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
				taints = append(taints, taint.ToString())
			}
		}
		slices.Sort(taints)
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if line := fmt.Sprintf("%s  ready=%-5t gpu=%-5t %s", node.Name, ready, hasGPU(node), strings.Join(taints, " ")); line != previous {
			fmt.Printf("  %-8s  %s\n", event.Type, line)
			previous = line
		}
		if !slices.Equal(taints, []string{"nvidia.com/gpu=l4:NoSchedule", "wallaroo.ai/pipelines=true:NoSchedule"}) {
			return fmt.Errorf("node %s was without its pool's taints", node.Name)
		}
		if node.ResourceVersion == until {
			return nil
		}
	}
	return errors.New("the watch on the GPU node ended early")
}

func hasGPU(node *corev1.Node) bool {
	return !node.Status.Allocatable.Name("nvidia.com/gpu", "").IsZero()
}

func (w *world) forecastRoll(ctx context.Context) error {
	client := w.classic.plane.Client
	fmt.Println("\nSomeone has given the payments service a disruption budget that allows no eviction.")
	if err := workload.Create(ctx, client, workload.Deployment("payments", 2, workload.Pod{CPU: "500m"}), workload.PDB("payments", "0")); err != nil {
		return err
	}
	if err := workload.Settle(ctx, client); err != nil {
		return err
	}
	if err := w.showAll(ctx, "kubectl config use-context "+classicCluster, "poolwright apply --yes -f examples/update-configuration.yaml"); err != nil {
		return err
	}
	var forecast strings.Builder
	if err := w.show(ctx, io.MultiWriter(os.Stdout, &forecast), exitBlocked, rollExample+" --dry-run --report "+forecastPage); err != nil {
		return err
	}
	if !strings.Contains(forecast.String(), "default/payments") {
		return errors.New("the forecast did not name the budget default/payments")
	}
	if counts := w.classic.ibm.Counts(); counts != (ibmcloud.Counts{}) {
		return fmt.Errorf("the forecast changed the cluster: %+v", counts)
	}
	fmt.Println("\nChecked: the forecast named the budget, exited with 3 and touched no worker. Now the remedy:")
	if err := w.showAll(ctx, `kubectl patch pdb payments -p '{"spec":{"maxUnavailable":1}}'`); err != nil {
		return err
	}
	return workload.Settle(ctx, client)
}

func (w *world) rollClassic(ctx context.Context) error {
	const workers = 12
	// The tightest of the examples' limits: 20% of the region's 12 workers, and 30% of each zone's 6.
	watcher, err := witness.Start(ctx, w.classic.plane.Client, witness.Options{Budgets: []witness.Budget{
		{Name: "us-south", Selector: "failure-domain.beta.kubernetes.io/region=us-south", Limit: 2},
		{Name: "dal12", Selector: "topology.kubernetes.io/zone=dal12", Limit: 1},
		{Name: "dal13", Selector: "topology.kubernetes.io/zone=dal13", Limit: 1},
	}})
	if err != nil {
		return err
	}
	fmt.Println("\nThe stand-in updates a worker in seconds. Two flags tell the forecast so; they change nothing else.")
	rollErr := w.showAll(ctx, rollExample+" --yes --assume-update 3s --assume-pod-stop 250ms --report "+rolloutPage)
	report, err := watcher.Stop(ctx)
	if err := errors.Join(rollErr, err); err != nil {
		return err
	}
	if err := w.showAll(ctx, "poolwright get nodes -f examples/ibm-classic.yaml"); err != nil {
		return err
	}

	problems := report.Violations()
	for budget, peak := range report.Peaks {
		if peak == 0 {
			problems = append(problems, "the watcher saw no node of "+budget+" go down")
		}
	}
	for _, pod := range w.classic.ibm.Undrained() {
		problems = append(problems, "pod "+pod+" was on a worker when that was wiped")
	}
	for _, worker := range w.classic.ibm.Workers("general") {
		if worker.Outdated {
			problems = append(problems, "worker "+worker.ID+" is still outdated")
		}
	}
	if updates := w.classic.ibm.Counts().Updates; updates != workers {
		problems = append(problems, fmt.Sprintf("IBM was asked for %d updates of %d workers", updates, workers))
	}
	if len(problems) > 0 {
		return errors.New("the rollout broke its promises:\n  " + strings.Join(problems, "\n  "))
	}
	fmt.Printf("\nChecked: each of the %d workers was drained, then updated once. A watcher on the API server saw\n"+
		"at most %d down at a time, never two in a zone, and %d evictions, all within their disruption budgets.\n",
		workers, report.PeakDown, report.Evictions)
	return nil
}
