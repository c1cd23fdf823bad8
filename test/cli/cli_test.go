// Package cli_test runs the built program through the scripts in testdata.
package cli_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

type cloudKey struct{}

func TestScripts(t *testing.T) {
	program := controlplane.Poolwright(t)
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("PATH", env.WorkDir+string(os.PathListSeparator)+env.Getenv("PATH"))
			return errors.Join(startAccount(env), os.Symlink(program, filepath.Join(env.WorkDir, "poolwright")),
				os.Symlink(program, filepath.Join(env.WorkDir, "kubectl-poolwright")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "refuses": refuses, "unchanged": unchanged},
	})
}

// At IONOS only the provider knows the way to the cluster: the user's kubeconfig leads nowhere.
func TestHooksAndRolloutCommandsReachTheClusterOfAPool(t *testing.T) {
	w := rig.NewIONOS(t, controlplane.Private(t), ionoscloud.Config{})
	w.Seed(ionoscloud.Properties{Name: "web", NodeCount: 1}, true)
	node, seen := w.Nodes("web")[0], filepath.Join(t.TempDir(), "seen")
	spec := w.Spec(1)
	hook := fmt.Sprintf(`echo "$POOLWRIGHT_POOL $(%q get node "$POOLWRIGHT_NODE" -o name)" >%q`, w.Plane.Kubectl, seen)
	spec.Rollout = &v1alpha1.RolloutPolicy{BeforeDrain: []v1alpha1.Hook{{Exec: hook}}}
	file := w.PoolFile("web", spec)
	w.Must(0, rig.Line("roll --yes -f", file))
	if got, err := os.ReadFile(seen); string(got) != "web node/"+node+"\n" {
		t.Errorf("the hook saw %q (%v)", got, err)
	}
	w.Must(0, rig.Line("rollout status -f", file), "complete, with 1 of 1 node done")
	w.Must(1, rig.Line("rollout pause"+w.At()), "nothing to steer")
}

// startAccount gives a script the examples' two clusters. Only samplecluster has a control plane.
func startAccount(env *testscript.Env) error {
	t := env.T().(testing.TB)
	plane := controlplane.Shared(t)
	cloud, err := ibmcloud.Start(ibmcloud.Config{})
	if err != nil {
		return err
	}
	t.Cleanup(func() {
		if err := cloud.Close(); err != nil {
			t.Error(err)
		}
	})
	for _, site := range []struct {
		ibmcloud.ClusterSpec
		pool ibmcloud.PoolSpec
	}{
		{
			ibmcloud.ClusterSpec{Name: "samplecluster", Provider: ibmcloud.VPC, OpenShift: true, Kube: plane.Client},
			ibmcloud.PoolSpec{Name: "default", Flavor: "bx2.4x16", SizePerZone: 2, Zones: []string{"us-south-1"}, Outdated: true},
		},
		{
			ibmcloud.ClusterSpec{Name: "classiccluster", Provider: ibmcloud.Classic, Network: 1},
			ibmcloud.PoolSpec{Name: "general", Flavor: "b3c.4x16.encrypted", SizePerZone: 1, Zones: []string{"dal12"}},
		},
	} {
		cluster, err := cloud.AddCluster(t.Context(), site.ClusterSpec)
		if err != nil {
			return err
		}
		if err := cluster.AddPool(t.Context(), site.pool); err != nil {
			return err
		}
	}
	env.Vars = append(append(env.Vars, cloud.Env()...), "KUBECONFIG="+plane.Kubeconfig, "SILENT=http://"+silentServer(t))
	env.Values[cloudKey{}] = cloud
	return nil
}

// silentServer returns the address of a server that hangs up on every caller.
func silentServer(t testing.TB) string {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			connection.Close()
		}
	}()
	return listener.Addr().String()
}

// exits CODE ARGS... runs the program, and checks its exit code and that it printed no API key.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec("poolwright", args[1:]...); err != nil {
		ended, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = ended.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("it exited with %d, want %s", code, args[0])
	}
	if key := ts.Getenv("IBMCLOUD_API_KEY"); key != "" && strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), key) {
		ts.Fatalf("it printed the API key")
	}
}

// refuses TEXT ARGS... checks that the program exits with 1, and prints only one line, which holds TEXT.
func refuses(ts *testscript.TestScript, _ bool, args []string) {
	exits(ts, false, append([]string{"1"}, args[1:]...))
	said := ts.ReadFile("stderr")
	if ts.ReadFile("stdout") != "" || strings.Count(said, "\n") != 1 || !strings.HasPrefix(said, "error: ") || !strings.Contains(said, args[0]) {
		ts.Fatalf("want one line of error with %q", args[0])
	}
}

// unchanged checks that IBM was asked for no change.
func unchanged(ts *testscript.TestScript, _ bool, _ []string) {
	for _, call := range ts.Value(cloudKey{}).(*ibmcloud.Cloud).Calls() {
		if call.Writes() {
			ts.Fatalf("IBM got %s", call.Route())
		}
	}
}

func TestKilledProgramIsFinishedByTheSameCommand(t *testing.T) {
	program := controlplane.Poolwright(t)
	w := rig.NewIBM(t, controlplane.Shared(t), ibmcloud.VPC, ibmcloud.Config{})
	example, err := os.ReadFile("../../examples/ibm-gpu.yaml")
	w.Check(err)
	file := w.File(strings.Replace(string(example), "samplecluster", "prod", 1))
	apply := func() *exec.Cmd {
		command := exec.CommandContext(t.Context(), program, "apply", "--yes", "-f", file)
		command.Env = append(w.Cloud.Env(), "KUBECONFIG="+w.Plane.Kubeconfig)
		return command
	}
	// Each run gets one write further, and dies before it hears the answer.
	for range 3 {
		command, started := apply(), make(chan *os.Process, 1)
		w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Only: ibmcloud.Call.Writes, OnHit: func() { _ = (<-started).Kill() }})
		w.Check(command.Start())
		started <- command.Process
		if err := command.Wait(); err == nil || command.ProcessState.Exited() {
			t.Fatalf("the run was not killed: %v", err)
		}
	}
	if output, err := apply().CombinedOutput(); err != nil || !strings.Contains(string(output), "is ready, with 1 node") {
		t.Fatalf("%v:\n%s", err, output)
	}
	if writes := w.Writes(); len(writes) != 3 {
		t.Errorf("IBM got %+v, want the pool, its taints and its zone", writes)
	}
}
