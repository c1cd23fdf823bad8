// Package fleet_test runs the built program's Rollouts over three real control planes.
package fleet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/prometheus"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

// The update notes its node, lasts while hold-NODE exists, and fails if fail-NODE does.
const (
	update = `echo $POOLWRIGHT_NODE >>updated; while [ -e hold-$POOLWRIGHT_NODE ]; do sleep 0.05; done; ! [ -e fail-$POOLWRIGHT_NODE ]`
	undo   = `echo $POOLWRIGHT_NODE >>undone; ! [ -e stuck-$POOLWRIGHT_NODE ]`
	roll   = "roll --yes -f rollout.yaml "
)

// world is the clusters a, b and c, or the first of them, with nodes a-1, a-2 and so on. Its context "lost" leads nowhere.
type world struct {
	rig.Rig
	planes    map[string]*controlplane.Plane
	dir, home string
	env       []string
}

func begin(t *testing.T, nodes ...int) *world {
	w := &world{Rig: rig.Rig{T: t}, planes: map[string]*controlplane.Plane{}, dir: t.TempDir(), home: t.TempDir()}
	if len(nodes) == 1 {
		t.Parallel()
	}
	config := clientcmdapi.NewConfig()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	config.CurrentContext, config.Clusters["lost"], config.Contexts["lost"] = "a", &clientcmdapi.Cluster{Server: closed.URL}, &clientcmdapi.Context{Cluster: "lost"}
	for i, count := range nodes {
		name, plane := string(rune('a'+i)), controlplane.Private(t)
		own, err := clientcmd.LoadFromFile(plane.Kubeconfig)
		w.Check(err)
		current := own.Contexts[own.CurrentContext]
		w.planes[name], config.Clusters[name], config.AuthInfos[name] = plane, own.Clusters[current.Cluster], own.AuthInfos[current.AuthInfo]
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		w.create(name, workload.Nodes(name, count, map[string]string{"pool": "workers"})...)
	}
	w.Check(clientcmd.WriteToFile(*config, filepath.Join(w.dir, "kubeconfig")))
	t.Cleanup(func() {
		held, _ := filepath.Glob(filepath.Join(w.dir, "hold-*"))
		for _, name := range held {
			_ = os.Remove(name)
		}
	})
	return w
}

func (w *world) create(cluster string, objects ...runtime.Object) {
	w.T.Helper()
	w.Check(workload.Create(w.T.Context(), w.planes[cluster].Client, objects...))
	w.Check(workload.Settle(w.T.Context(), w.planes[cluster].Client))
}

func (w *world) kubectl(cluster, words string) string {
	w.T.Helper()
	out, err := w.planes[cluster].RunKubectl(w.T.Context(), strings.Fields(words)...)
	w.Check(err)
	return out
}

// lead points a context at the cluster of another.
func (w *world) lead(context, to string) {
	path := filepath.Join(w.dir, "kubeconfig")
	config, err := clientcmd.LoadFromFile(path)
	w.Check(err)
	config.Contexts[context] = &clientcmdapi.Context{Cluster: to, AuthInfo: map[bool]string{true: to}[to != "lost"]}
	w.Check(clientcmd.WriteToFile(*config, path))
}

// tunnel leads a cluster's connections through a relay, until the function that it returns is called.
func (w *world) tunnel(cluster string) (cut func()) {
	path := filepath.Join(w.dir, "kubeconfig")
	config, err := clientcmd.LoadFromFile(path)
	w.Check(err)
	ctx, cut := context.WithCancel(w.T.Context())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	w.Check(err)
	context.AfterFunc(ctx, func() { listener.Close() })
	server := strings.TrimPrefix(config.Clusters[cluster].Server, "https://")
	config.Clusters[cluster].Server = "https://" + listener.Addr().String()
	w.Check(clientcmd.WriteToFile(*config, path))
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			if out, err := new(net.Dialer).DialContext(ctx, "tcp", server); err == nil {
				context.AfterFunc(ctx, func() { _ = errors.Join(in.Close(), out.Close()) })
				go func() { _, _ = io.Copy(in, out) }()
				go func() { _, _ = io.Copy(out, in) }()
			}
		}
	}()
	return cut
}

func (w *world) write(name, text string) {
	w.Check(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func (w *world) remove(name string) { w.Check(os.Remove(filepath.Join(w.dir, name))) }

func (w *world) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(text)
}

// file writes the Rollout, with more lines of its spec.
func (w *world) file(lines ...string) {
	w.fileOf(fmt.Sprintf("exec: %q, expect: exit, undo: %q", update, undo), lines...)
}

func (w *world) fileOf(update string, lines ...string) {
	w.write("rollout.yaml", "apiVersion: poolwright.dev/v1alpha1\nkind: Rollout\nmetadata: {name: patch}\nspec:\n  selector: pool=workers\n  update: {"+update+"}\n  "+strings.Join(lines, "\n  ")+"\n")
}

// want compares the nodes that a file lists, in any order.
func (w *world) want(name, nodes string) {
	w.T.Helper()
	if got := slices.Sorted(slices.Values(strings.Fields(w.read(name)))); !slices.Equal(got, strings.Fields(nodes)) {
		w.T.Fatalf("%s: %v, want [%s]", name, got, nodes)
	}
}

func (w *world) wantCordoned(nodes string) {
	w.T.Helper()
	var got []string
	for _, plane := range w.planes {
		list, err := plane.Client.CoreV1().Nodes().List(w.T.Context(), metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
		w.Check(err)
		for _, node := range list.Items {
			got = append(got, node.Name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, strings.Fields(nodes)) {
		w.T.Fatalf("cordoned: %v, want [%s]", got, nodes)
	}
}

func (w *world) wantUntouched(cluster string) {
	w.T.Helper()
	if ours := w.kubectl(cluster, "get configmaps -n kube-system -o name -l app.kubernetes.io/managed-by=poolwright"); ours != "" {
		w.T.Fatalf("cluster %s has %s", cluster, ours)
	}
}

// process is one run of the program. Its output goes to files, which any goroutine may read.
type process struct {
	w     *world
	cmd   *exec.Cmd
	name  string
	ended chan struct{}
}

func (w *world) start(words string, more ...string) *process {
	w.T.Helper()
	ctx, cancel := context.WithTimeout(w.T.Context(), 2*time.Minute)
	out, err := os.CreateTemp(w.dir, "out")
	w.Check(err)
	defer out.Close()
	errs, err := os.Create(out.Name() + ".err")
	w.Check(err)
	defer errs.Close()
	p := &process{w: w, cmd: exec.CommandContext(ctx, controlplane.Poolwright(w.T), rig.Line(words, more...)...), name: filepath.Base(out.Name()), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.dir, out, errs
	p.cmd.Env = append([]string{"KUBECONFIG=" + filepath.Join(w.dir, "kubeconfig"), "HOME=" + w.home, "TMPDIR=" + w.dir, "TZ=UTC", "PATH=" + os.Getenv("PATH")}, w.env...)
	w.Check(p.cmd.Start())
	go func() {
		defer cancel()
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	w.T.Cleanup(func() {
		if <-p.ended; w.T.Failed() {
			w.T.Logf("poolwright %s %q\n%s", words, more, p.said())
		}
	})
	return p
}

func (w *world) must(code int, words string, texts ...string) *process {
	w.T.Helper()
	return w.start(words).exits(code, texts...)
}

func (p *process) out() string  { return p.w.read(p.name) }
func (p *process) said() string { return p.w.read(p.name+".err") + p.out() }

func (p *process) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) exits(code int, texts ...string) *process {
	p.w.T.Helper()
	if <-p.ended; p.cmd.ProcessState.ExitCode() != code {
		p.w.T.Fatalf("%v exited with %d, want %d", p.cmd.Args[1:], p.cmd.ProcessState.ExitCode(), code)
	}
	for _, text := range texts {
		if !strings.Contains(p.said(), text) {
			p.w.T.Fatalf("%v did not print %q", p.cmd.Args[1:], text)
		}
	}
	return p
}

func (p *process) says(text string) *process {
	p.w.T.Helper()
	p.w.Eventually(text, func() bool { return p.over() || strings.Contains(p.said(), text) })
	if !strings.Contains(p.said(), text) {
		p.w.T.Fatalf("%v ended without %q", p.cmd.Args[1:], text)
	}
	return p
}

func (p *process) decode(into any) { p.w.Check(json.Unmarshal([]byte(p.out()), into)) }

// kill leaves the next run with an empty cache folder, and spares it the wait for this one's Leases.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
	p.w.home = p.w.T.TempDir()
	for _, plane := range p.w.planes {
		_ = plane.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(p.w.T.Context(), "poolwright", metav1.DeleteOptions{})
	}
}

func (w *world) untilUpdating(node string) {
	w.T.Helper()
	w.Eventually("the update of "+node, func() bool { return slices.Contains(strings.Fields(w.read("updated")), node) })
}

// prometheus starts one that sees errors while the file errors exists.
func (w *world) prometheus() *prometheus.Server {
	server, err := prometheus.Start(w.T.Context(), w.T.TempDir(), func() map[string]float64 {
		return map[string]float64{"any": map[bool]float64{true: 0.3}[w.read("errors") != ""]}
	})
	if errors.Is(err, prometheus.ErrMissing) && os.Getenv("POOLWRIGHT_RACK") != "required" {
		w.T.Skip(err)
	}
	w.Check(err)
	w.T.Cleanup(server.Stop)
	return server
}

func (w *world) raiseAlert(server *prometheus.Server) {
	w.write("errors", "yes")
	w.Check(server.Await(w.T.Context(), `ALERTS{alertname="`+prometheus.Alert+`"}`))
}

// webhook sets the variable HOOK, and returns a function that returns the bodies posted so far.
func (w *world) webhook() func() []string {
	var mu sync.Mutex
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, string(body))
	}))
	w.T.Cleanup(server.Close)
	w.env = append(w.env, "HOOK="+server.URL+"/services/hunter2")
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(bodies)
	}
}

func (w *world) wantEvents(bodies []string, want string) {
	w.T.Helper()
	var got []string
	for _, body := range bodies {
		var message struct{ Event string }
		w.Check(json.Unmarshal([]byte(body), &message))
		got = append(got, message.Event)
	}
	if strings.Join(got, " ") != want {
		w.T.Fatalf("the webhook got %q, want %s", bodies, want)
	}
}
