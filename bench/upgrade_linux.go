package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/programs"
	"poolwright.dev/poolwright/sandbox/rack"
	"poolwright.dev/poolwright/sandbox/workload"
)

//go:embed upgrade.yml
var upgradePlaybook string

const (
	maxUpgradeShare = 0.6
	upgradedHosts   = 10
	packageSize     = 20 << 20
)

// patchRun is how one contender did.
type patchRun struct{ took, down float64 }

// raceUpgrades has the contenders take turns on one cluster, each with a new version of the same package.
func raceUpgrades(ctx context.Context, args []string) (err error) {
	flags := flag.NewFlagSet("upgrade", flag.ExitOnError)
	rounds := flags.Int("rounds", 2, "how often each contender runs")
	speed := flags.Int64("rate", 2<<20, "the bytes a second at which a host downloads; 0 is no limit")
	if err := parse(flags, args); err != nil {
		return err
	}
	if *rounds < 1 || *speed < 0 {
		return errors.New("ask for at least one round, and no negative rate")
	}
	program, err := programs.Poolwright(ctx, os.Stderr)
	if err != nil {
		return err
	}
	r, err := rack.Start(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Stop()) }()
	site, err := preparePatching(ctx, r, program)
	if err != nil {
		return err
	}
	r.Repository.BytesPerSecond.Store(*speed)
	contenders := [][]string{
		{program, "roll", "-f", "pool.yaml", "--packages", "--max-unavailable", "20%", "--yes"},
		{"env", "ANSIBLE_PIPELINING=true", "ansible-playbook", "-i", "hosts.ini", "upgrade.yml"},
	}
	rows := table{{"Round", "Poolwright", "Ansible", "Share", "Poolwright, node-seconds down", "Ansible, node-seconds down", "Share"}}
	var totals [2]patchRun
	for round := range *rounds {
		var runs [2]patchRun
		for i, command := range contenders {
			progressf("round %d: %s", round+1, []string{"Poolwright", "Ansible"}[i])
			if runs[i], err = site.timePatch(ctx, command); err != nil {
				return err
			}
			totals[i] = patchRun{totals[i].took + runs[i].took, totals[i].down + runs[i].down}
		}
		rows.add(round+1, seconds(runs[0].took), seconds(runs[1].took), fmt.Sprintf("%.2f", runs[0].took/runs[1].took),
			seconds(runs[0].down), seconds(runs[1].down), fmt.Sprintf("%.2f", runs[0].down/runs[1].down))
	}
	rows.print()
	fmt.Println("\n" + hardware())
	return judge([]target{
		{"Time to patch 10 hosts, as a share of Ansible's", totals[0].took / totals[1].took, maxUpgradeShare},
		{"Node-seconds down, as a share of Ansible's", totals[0].down / totals[1].down, maxUpgradeShare},
	})
}

// patchSite is a cluster whose workers have one package, which asks for a reboot, and run a workload.
type patchSite struct {
	rack    *rack.Rack
	client  kubernetes.Interface
	version int
}

func preparePatching(ctx context.Context, r *rack.Rack, program string) (*patchSite, error) {
	client, err := prepareJoin(ctx, r, upgradedHosts)
	if err != nil {
		return nil, err
	}
	s := &patchSite{rack: r, client: client}
	const pool = "{apiVersion: poolwright.dev/v1alpha1, kind: Pool, metadata: {name: workers}, spec: {hosts: {inventory: hosts.ini, group: nodes}}}"
	err = errors.Join(s.publish(ctx),
		os.WriteFile(filepath.Join(r.Dir, "pool.yaml"), []byte(pool), 0o600), os.WriteFile(filepath.Join(r.Dir, "upgrade.yml"), []byte(upgradePlaybook), 0o600))
	if err != nil {
		return nil, err
	}
	for _, line := range []string{"hosts scaleup -i hosts.ini --yes", "apply -f pool.yaml --yes"} {
		if out, err := r.Command(ctx, program, strings.Fields(line)...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", line, err, out)
		}
	}
	if _, err := s.onWorkers(ctx, "apt-get update && apt-get install -y firmware && rm /run/reboot-required"); err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "web"}}
	selector := &metav1.LabelSelector{MatchLabels: meta.Labels}
	_, deploymentErr := client.AppsV1().Deployments(metav1.NamespaceDefault).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(upgradedHosts)), Selector: selector,
		Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: rack.Image}}}},
	}}, metav1.CreateOptions{})
	_, budgetErr := client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: new(intstr.FromString("40%"))},
	}, metav1.CreateOptions{})
	return s, errors.Join(deploymentErr, budgetErr)
}

func (s *patchSite) publish(ctx context.Context) error {
	s.version++
	content := make([]byte, packageSize)
	rand.Read(content)
	return s.rack.Repository.AddDeb(ctx, rack.System, rack.Package{
		Name: "firmware", Version: fmt.Sprint(s.version), AfterInstall: "touch /run/reboot-required",
		Files: map[string][]byte{"/usr/share/rack/firmware": content, "/usr/share/rack/version": fmt.Append(nil, s.version)},
	})
}

func (s *patchSite) onWorkers(ctx context.Context, command string) (outputs []string, _ error) {
	for _, host := range s.rack.Hosts()[1:] {
		out, err := host.Run(ctx, command)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, strings.TrimSpace(out))
	}
	return outputs, nil
}

// settle starts the workload anew, so that each contender finds it spread evenly.
func (s *patchSite) settle(ctx context.Context) error {
	pods := s.client.CoreV1().Pods(metav1.NamespaceDefault)
	if err := pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, false, func(ctx context.Context) (bool, error) {
		list, err := pods.List(ctx, metav1.ListOptions{})
		return err == nil && len(list.Items) == upgradedHosts && !slices.ContainsFunc(list.Items, func(pod corev1.Pod) bool { return !workload.Ready(&pod) }), nil
	})
}

func (s *patchSite) timePatch(ctx context.Context, command []string) (run patchRun, err error) {
	if err := errors.Join(s.publish(ctx), s.settle(ctx)); err != nil {
		return run, err
	}
	watch, err := s.client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return run, err
	}
	// A node is down from its cordon until it is both uncordoned and Ready.
	since, watched := map[string]time.Time{}, make(chan struct{})
	go func() {
		defer close(watched)
		for event := range watch.ResultChan() {
			node, isNode := event.Object.(*corev1.Node)
			if !isNode {
				continue
			}
			ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
			if began, was := since[node.Name]; !was && (node.Spec.Unschedulable || !ready) {
				since[node.Name] = time.Now()
			} else if was && ready && !node.Spec.Unschedulable {
				run.down += time.Since(began).Seconds()
				delete(since, node.Name)
			}
		}
	}()
	began := time.Now()
	out, err := s.rack.Command(ctx, command[0], command[1:]...).CombinedOutput()
	took := time.Since(began)
	time.Sleep(3 * time.Second)
	watch.Stop()
	if <-watched; err != nil || len(since) > 0 {
		return run, fmt.Errorf("%s left %d nodes down: %w\n%s", command, len(since), err, out)
	}
	run.took = took.Seconds()
	versions, err := s.onWorkers(ctx, "test ! -e /run/reboot-required && cat /usr/share/rack/version")
	if err == nil && slices.ContainsFunc(versions, func(version string) bool { return version != fmt.Sprint(s.version) }) {
		err = fmt.Errorf("%s left the versions %v\n%s", command, versions, out)
	}
	return run, err
}
