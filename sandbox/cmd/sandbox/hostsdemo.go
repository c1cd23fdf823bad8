package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

const scaleupExample = "poolwright hosts scaleup -i hosts.ini --yes"

// demoHosts grows, updates and shrinks a cluster from its inventory, and fails if any claim is untrue.
func demoHosts(ctx context.Context, w *world) error {
	started := time.Now()
	w.workdir = w.hosts.site.Dir
	err := tell(ctx,
		chapter{"Check a new host before anything changes", w.checkHost},
		chapter{"Join it, and update the inventory", w.joinHost},
		chapter{"Make a pool of a group, and update its hosts", w.rollHosts},
		chapter{"Patch only the hosts that need it", w.patchHosts},
		chapter{"Drain a node for repair, and give it back", w.repairHost},
		chapter{"Remove a host", w.removeHost})
	if err == nil {
		fmt.Printf("\nDone in %s, against stand-ins for the hosts' sshd, kubeadm and apt.\n", time.Since(started).Round(time.Second))
	}
	return err
}

func (w *world) checkHost(ctx context.Context) error {
	if err := w.showAll(ctx, "poolwright hosts list -i hosts.ini"); err != nil {
		return err
	}
	fmt.Println("\nnode2 has swap on, and a clock that is five minutes fast.")
	host := w.hosts.site.Host("node2.example.com")
	sound := host.State()
	host.Edit(func(s *simhost.State) {
		s.Skew = 5 * time.Minute
		s.Files[simhost.Swaps] += "/swap file 1048572 0 -2\n"
	})
	var said strings.Builder
	if err := w.show(ctx, io.MultiWriter(os.Stdout, &said), exitFailed, scaleupExample); err != nil {
		return err
	}
	if !strings.Contains(said.String(), "swap is on") || !strings.Contains(said.String(), "its clock is") || host.State().Joins > 0 {
		return errors.New("the scale-up did not stop at both faults")
	}
	host.Edit(func(s *simhost.State) { *s = sound })
	fmt.Println("\nChecked: one run named both faults, and joined nothing. They are now mended.")
	return nil
}

func (w *world) joinHost(ctx context.Context) error {
	if err := w.showAll(ctx, scaleupExample); err != nil {
		return err
	}
	client := w.hosts.plane.Client
	node, err := client.CoreV1().Nodes().Get(ctx, "node2.example.com", metav1.GetOptions{})
	if err != nil {
		return err
	}
	secrets, err := client.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	inventory, err := os.ReadFile(filepath.Join(w.workdir, "hosts.ini"))
	if err != nil {
		return err
	}
	fmt.Printf("\n$ cat hosts.ini\n%s", inventory)
	if node.Labels["zone"] != "west" || len(secrets.Items) > 0 || !strings.Contains(string(inventory), "'west'}\"\n\n[new_nodes]\n\n") {
		return fmt.Errorf("node2 has labels %v, %d tokens are left, or its line has not moved", node.Labels, len(secrets.Items))
	}
	for _, call := range w.hosts.site.Calls() {
		if call.Host != "node2.example.com" {
			return errors.New("the scale-up logged in to " + call.Host)
		}
	}
	fmt.Println("\nChecked: the node has its labels, its line has moved, the token is revoked, and no other host was touched.")
	return nil
}

func (w *world) rollHosts(ctx context.Context) error {
	client := w.hosts.plane.Client
	if err := w.showAll(ctx, "poolwright apply -f hosts.yaml --yes"); err != nil {
		return err
	}
	rack := []string{"rack7-01.example.com", "rack7-02.example.com", "rack7-03.example.com"}
	err := errors.Join(workload.Place(ctx, client, workload.Deployment("storefront", 3, workload.Pod{}), rack...),
		workload.Create(ctx, client, workload.PDB("storefront", "1")), workload.Settle(ctx, client))
	if err != nil {
		return err
	}
	watcher, err := witness.Start(ctx, client, witness.Options{Budgets: []witness.Budget{{Name: "rack7", Limit: 1}}})
	if err != nil {
		return err
	}
	rollErr := w.showAll(ctx, "poolwright roll -f hosts.yaml --yes --assume-update 1s --assume-pod-stop 250ms")
	report, err := watcher.Stop(ctx)
	if err := errors.Join(rollErr, err); err != nil {
		return err
	}
	problems := append(report.Violations(), w.hosts.site.Undrained()...)
	for _, name := range rack {
		if state := w.hosts.site.Host(name).State(); state.Updates != 1 || state.Reboots != 1 {
			problems = append(problems, fmt.Sprintf("%s had %d updates and %d reboots", name, state.Updates, state.Reboots))
		}
	}
	if len(problems) > 0 {
		return errors.New("the rollout broke its promises:\n  " + strings.Join(problems, "\n  "))
	}
	fmt.Printf("\nChecked: each host was drained, updated once and rebooted once, with at most %d down at a time.\n", report.PeakDown)
	return nil
}

func (w *world) patchHosts(ctx context.Context) error {
	fmt.Println("\nrack7-01 has a new kernel to install, rack7-02 a new curl, and rack7-03 nothing.")
	site := w.hosts.site
	hosts := []*simhost.Host{site.Host("rack7-01.example.com"), site.Host("rack7-02.example.com"), site.Host("rack7-03.example.com")}
	for i, outdated := range [][]string{{"linux-image-amd64", "curl"}, {"curl"}, nil} {
		hosts[i].Edit(func(s *simhost.State) { s.Outdated, s.Updates, s.Reboots = outdated, 0, 0 })
	}
	if err := w.showAll(ctx, "poolwright roll -f hosts.yaml --packages --yes --assume-update 1s --assume-pod-stop 250ms"); err != nil {
		return err
	}
	var got []int
	for _, host := range hosts {
		state := host.State()
		got = append(got, state.Downloads, state.Updates, state.Reboots)
	}
	if !slices.Equal(got, []int{1, 1, 1, 1, 1, 0, 0, 0, 0}) || len(site.Undrained()) > 0 {
		return fmt.Errorf("the hosts' downloads, updates and reboots are %v, and %v were not drained", got, site.Undrained())
	}
	fmt.Println("\nChecked: two hosts were drained and patched, only the first was rebooted, and the third was left alone.")
	return nil
}

func (w *world) repairHost(ctx context.Context) error {
	const name = "rack7-03.example.com"
	for _, step := range []struct {
		lines    []string
		cordoned bool
	}{{[]string{"poolwright drain " + name + " --reason new-disk --yes", "poolwright drain --list"}, true}, {[]string{"poolwright undrain " + name + " --yes"}, false}} {
		if err := w.showAll(ctx, step.lines...); err != nil {
			return err
		}
		if node, err := w.hosts.plane.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err != nil || node.Spec.Unschedulable != step.cordoned {
			return cmp.Or(err, errors.New("the cordon is wrong after "+step.lines[0]))
		}
	}
	fmt.Println("\nChecked: the node was out until it was given back.")
	return nil
}

func (w *world) removeHost(ctx context.Context) error {
	const name = "rack7-02.example.com"
	if err := w.showAll(ctx, "poolwright hosts remove -i hosts.ini --yes "+name, "poolwright hosts list -i hosts.ini"); err != nil {
		return err
	}
	nodes, err := w.hosts.plane.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil {
		return err
	}
	inventory, err := os.ReadFile(filepath.Join(w.workdir, "hosts.ini"))
	if err != nil {
		return err
	}
	if site := w.hosts.site; len(nodes.Items)+len(site.Undrained()) > 0 || site.Host(name).State().Resets != 1 ||
		!strings.HasSuffix(string(inventory), "[rack7]\nrack7-01.example.com\nrack7-03.example.com\n") {
		return errors.New(name + " was not drained, reset, deleted and unlisted")
	}
	fmt.Println("\nChecked: the host was drained and reset, its Node is gone, and the inventory's range is split around it.")
	return nil
}
