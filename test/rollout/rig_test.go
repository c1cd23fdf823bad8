// Package rollout_test runs the built program's rollouts on a real control plane.
package rollout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so planes limit them and not cores.
	_ = flag.Set("test.parallel", strconv.Itoa(controlplane.PrivatePlanes))
	controlplane.Main(m)
}

const patience = 90 * time.Second

// update notes its node, lasts while the file hold exists, and fails if the file fail-NODE does.
const update = `echo "$POOLWRIGHT_NODE" >>updated; while [ -e hold ]; do sleep 0.05; done; ` +
	`if [ -e "fail-$POOLWRIGHT_NODE" ]; then echo "disk full"; exit 7; fi`

// rig is a cluster of nodes n-1, n-2 and so on, and a folder in which the program runs.
type rig struct {
	*testing.T
	*controlplane.Plane
	ctx context.Context
	dir string
	// home is the program's cache folder. Another one makes it another machine.
	home, kubeconfig string
}

func newRig(t *testing.T, nodes int) *rig {
	t.Parallel()
	r := &rig{T: t, Plane: controlplane.Private(t), ctx: t.Context(), dir: t.TempDir(), home: t.TempDir()}
	r.kubeconfig = r.Kubeconfig
	r.create(workload.Nodes("n", nodes, map[string]string{"pool": "workers"})...)
	// A command that a test has left waiting must not outlive it.
	t.Cleanup(func() { r.remove("hold") })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) create(objects ...runtime.Object) {
	r.Helper()
	r.must(workload.Create(r.ctx, r.Client, objects...))
	r.must(workload.Settle(r.ctx, r.Client))
}

// place creates a Deployment with a pod on each of the nodes, which spaces separate.
func (r *rig) place(name, nodes string, pod workload.Pod) {
	r.Helper()
	on := strings.Fields(nodes)
	r.must(workload.Place(r.ctx, r.Client, workload.Deployment(name, int32(len(on)), pod), on...))
	r.must(workload.Settle(r.ctx, r.Client))
}

func (r *rig) write(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}
func (r *rig) remove(name string) { _ = os.Remove(filepath.Join(r.dir, name)) }

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

// updated lists the nodes for which the command has begun, in order.
func (r *rig) updated() []string { return strings.Fields(r.read("updated")) }

func (r *rig) expectUpdated(nodes string) {
	r.Helper()
	if got := slices.Sorted(slices.Values(r.updated())); !slices.Equal(got, strings.Fields(nodes)) {
		r.Errorf("the command ran for %v, want once for each of [%s]", got, nodes)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	err := wait.PollUntilContextTimeout(r.ctx, 20*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		r.Fatalf("waited in vain for %s", what)
	}
}

func (r *rig) untilUpdating(count int) {
	r.Helper()
	r.until(fmt.Sprint(count, " updates to begin"), func() bool { return len(r.updated()) >= count })
}

func (r *rig) node(name string) *corev1.Node {
	r.Helper()
	node, err := r.Client.CoreV1().Nodes().Get(r.ctx, name, metav1.GetOptions{})
	r.must(err)
	return node
}

func (r *rig) cordoned() []string {
	nodes, err := r.Client.CoreV1().Nodes().List(r.ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	r.must(err)
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names
}

func (r *rig) expectCordoned(nodes string) {
	r.Helper()
	if got := r.cordoned(); !slices.Equal(got, strings.Fields(nodes)) {
		r.Errorf("cordoned nodes are %v, want [%s]", got, nodes)
	}
}

func (r *rig) pods(app string) []corev1.Pod {
	pods, err := r.Client.CoreV1().Pods("default").List(r.ctx, metav1.ListOptions{LabelSelector: workload.AppLabel + "=" + app})
	r.must(err)
	return pods.Items
}

func (r *rig) kubectl(args ...string) string {
	r.Helper()
	// Clean-ups use it too, when the test's context has ended.
	cmd := exec.CommandContext(context.WithoutCancel(r.ctx), r.Kubectl, append([]string{"--kubeconfig", r.Kubeconfig}, args...)...)
	cmd.Dir, cmd.Env = r.dir, []string{"HOME=" + r.home}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// watch starts a witness. The function that it returns fails the test for each broken promise.
func (r *rig) watch(limit int, more ...witness.Budget) func() witness.Report {
	return r.watchWith(witness.Options{Budgets: append(more, witness.Budget{Name: "all", Limit: limit}), AuditLog: r.AuditLog})
}

func (r *rig) watchWith(options witness.Options) func() witness.Report {
	w, err := witness.Start(r.ctx, r.Client, options)
	r.must(err)
	return func() witness.Report {
		r.Helper()
		report, err := w.Stop(r.ctx)
		r.must(err)
		for _, violation := range report.Violations() {
			r.Error(violation)
		}
		return report
	}
}

// process is one run of the program.
type process struct {
	r        *rig
	cmd      *exec.Cmd
	out, err output
	ended    chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (r *rig) start(args ...string) *process {
	r.Helper()
	p := &process{r: r, cmd: exec.CommandContext(r.ctx, controlplane.Poolwright(r), args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = r.dir, &p.out, &p.err
	p.cmd.Env = []string{"KUBECONFIG=" + r.kubeconfig, "HOME=" + r.home, "TMPDIR=" + r.dir, "TZ=UTC", "PATH=" + filepath.Dir(r.Kubectl) + ":" + os.Getenv("PATH")}
	r.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	r.Cleanup(func() {
		if <-p.ended; r.Failed() {
			r.Logf("poolwright %q\n%s%s", args, &p.err, &p.out)
		}
	})
	return p
}

// roll starts the usual rollout, whose command itself waits. A later flag overrides an earlier one.
func (r *rig) roll(flags ...string) *process {
	return r.start(append([]string{"roll", "--yes", "--selector", "pool=workers", "--exec", update, "--expect", "exit", "--max-unavailable", "1"}, flags...)...)
}

// rollWith is roll under a policy.
func (r *rig) rollWith(policy string, flags ...string) *process {
	r.write("policy.yaml", policy)
	return r.roll(append(flags, "--policy", "policy.yaml")...)
}

// exits waits for the end, and checks the exit code and that each of the texts was printed.
func (p *process) exits(code int, texts ...string) *process {
	p.r.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.r.Fatal("the program does not end")
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.r.Fatalf("exit code %d, want %d", got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.out.String()+p.err.String(), text) {
			p.r.Errorf("the output lacks %q", text)
		}
	}
	return p
}

func (p *process) says(text string) *process {
	p.r.Helper()
	p.r.until(fmt.Sprintf("the program to say %q", text), func() bool { return strings.Contains(p.err.String(), text) })
	return p
}

func (p *process) kill() {
	p.r.must(p.cmd.Process.Kill())
	<-p.ended
}

// killDuringUpdate kills a runner while its first command runs. That goes on until the file hold is removed.
func (r *rig) killDuringUpdate(flags ...string) {
	r.write("hold", "")
	p := r.roll(flags...)
	r.untilUpdating(1)
	p.kill()
}

// moveToAnotherMachine leaves the local memory behind, and spares the wait for a killed runner's Lease.
func (r *rig) moveToAnotherMachine() {
	r.home = r.TempDir()
	r.kubectl("delete", "lease", "-n", "kube-system", "poolwright")
}

// answer holds the fields of -o json that the tests read, for a forecast, a run or a status.
type answer struct {
	Outcome, State        string
	DurationSeconds       float64
	Evictions             int
	Rolled, RolledEarlier int
	Losses                []struct{ Kind, Object, Node string }
	ExpectedEnd           time.Time
	Until                 time.Time
	NodesLeft             []string
	NotModelled           []string
	Assumptions           []struct{ Name, Value, Source string }
	Budgets               []struct{ Down, Limit int }
	Nodes                 []struct {
		Name, Phase, Waiting, Successor string
		Started, Ended                  time.Time
	}
	Blockers []struct {
		Reason, Object, Message, Remedy string
		Nodes                           []string
	}
}

func (p *process) answer() (a answer) {
	p.r.Helper()
	p.r.must(json.Unmarshal([]byte(p.out.String()), &a))
	return a
}

func (r *rig) status() answer { return r.start("rollout", "status", "-o", "json").exits(0).answer() }
