// Package rack_test runs the built program against real sshd, kubeadm, containerd and kubelets, in namespaces.
package rack_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/rack"
)

// patience ends a step that would hang, on a busy machine too.
const patience = 6 * time.Minute

// certificatesDir is kubespray's, so that nothing works only by kubeadm's default.
const certificatesDir = "/etc/kubernetes/ssl"

// world is a cluster whose first master is m1.
type world struct {
	*testing.T
	rack    *rack.Rack
	hosts   map[string]*rack.Host
	client  kubernetes.Interface
	program string
}

func begin(t *testing.T, start func(context.Context, io.Writer) (*rack.Rack, error), names ...string) world {
	if missing := rack.Missing(); missing != "" && os.Getenv("POOLWRIGHT_RACK") != "" {
		t.Fatal("real hosts need " + missing)
	} else if missing != "" {
		t.Skip("real hosts need " + missing)
	}
	w := world{T: t, hosts: map[string]*rack.Host{}, program: controlplane.Poolwright(t)}
	var err error
	w.rack, err = start(t.Context(), os.Stderr)
	w.check(err)
	t.Cleanup(func() { w.check(w.rack.Stop()) })
	hosts, err := w.rack.Add(t.Context(), append([]string{"m1"}, names...)...)
	w.check(err)
	addresses := ""
	for _, host := range hosts {
		w.hosts[host.Name], addresses = host, addresses+fmt.Sprintf("Host %s\n  HostName %s\n", host.Name, host.Address)
	}
	w.write(".ssh/config", addresses+"Host w2\n  ProxyJump root@w1\n"+
		"Host w3\n  ProxyCommand ssh -F none -i .ssh/id_ed25519 -o UserKnownHostsFile=.ssh/known_hosts -W %h:%p root@"+hosts[0].Address+"\n"+
		"Host *\n  IdentityFile .ssh/id_ed25519\n  UserKnownHostsFile .ssh/known_hosts\n")
	w.write("group_vars/all.yml", "ansible_ssh_common_args: -F .ssh/config\nansible_user: ops\nkubeadm_ignore_preflight_errors: ["+rack.IgnoredCheck+"]\n")
	w.client, err = hosts[0].Init(t.Context(), "certificatesDir: "+certificatesDir)
	w.check(err)
	return w
}

// step runs a part of the story, which ends at the first that fails.
func (w world) step(name string, play func(world)) {
	if !w.Run(name, func(t *testing.T) {
		step := w
		step.T = t
		play(step)
	}) {
		w.FailNow()
	}
}

func (w world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) write(name, text string) {
	path := filepath.Join(w.rack.Dir, name)
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	w.check(os.WriteFile(path, []byte(text), 0o600))
}

func (w world) inventory() string {
	text, err := os.ReadFile(filepath.Join(w.rack.Dir, "hosts.ini"))
	w.check(err)
	return string(text)
}

// list adds lines to the inventory.
func (w world) list(lines string) { w.write("hosts.ini", w.inventory()+lines) }

// must runs the program, and checks its exit code and that it prints each of texts.
func (w world) must(code int, line string, texts ...string) string {
	w.Helper()
	return w.mustWith(code, strings.Fields(line), texts...)
}

func (w world) mustWith(code int, args []string, texts ...string) string {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience*time.Duration(*masters))
	defer cancel()
	cmd := w.rack.Command(ctx, w.program, args...)
	out, err := cmd.CombinedOutput()
	w.Logf("$ poolwright %s\n%s", strings.Join(args, " "), out)
	if cmd.ProcessState.ExitCode() != code {
		w.Fatalf("it ended with %v, want exit status %d", err, code)
	}
	for _, text := range texts {
		w.holds("the output", string(out), text)
	}
	return string(out)
}

func (w world) holds(what, got, want string) {
	w.Helper()
	if !strings.Contains(got, want) {
		w.Fatalf("%s lacks %q:\n%s", what, want, got)
	}
}

func (w world) on(host, command string) string {
	w.Helper()
	out, err := w.hosts[host].Run(w.Context(), command)
	w.check(err)
	return strings.TrimSpace(out)
}

func (w world) eventually(what string, holds func() bool) {
	w.Helper()
	if wait.PollUntilContextTimeout(w.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		w.Fatalf("never saw %s:\n%s", what, w.on("m1", "kubectl --kubeconfig /etc/kubernetes/admin.conf get events"))
	}
}

func (w world) node(name string) *corev1.Node {
	w.Helper()
	node, err := w.client.CoreV1().Nodes().Get(w.Context(), name, metav1.GetOptions{})
	w.check(err)
	return node
}

// wantReady checks that the cluster has just these nodes, all Ready, and no token or uploaded key of ours.
func (w world) wantReady(names string) {
	w.Helper()
	nodes, err := w.client.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{})
	w.check(err)
	var got []string
	for _, node := range nodes.Items {
		name := node.Name + "(not Ready)"
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue && !strings.Contains(fmt.Sprint(node.Spec.Taints), "poolwright") {
				name = node.Name
			}
		}
		got = append(got, name)
	}
	secrets, err := w.client.CoreV1().Secrets(metav1.NamespaceSystem).List(w.Context(), metav1.ListOptions{})
	w.check(err)
	for _, secret := range secrets.Items {
		got = append(got, "secret/"+secret.Name)
	}
	if strings.Join(got, " ") != names {
		w.Fatalf("the cluster has %q, want %s", got, names)
	}
}

// members counts etcd's, by its own metrics and so not by the calls that the product makes.
func (w world) members() int {
	const metrics = "curl --silent http://127.0.0.1:2381/metrics | grep -c '^etcd_network_known_peers.* 1$'"
	var count int
	_, err := fmt.Sscan(w.on("m1", metrics), &count)
	w.check(err)
	return count
}
