package fleet_test

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

// flags rolls cluster a with no Rollout, under a policy.
func (w *world) flags(policy string, more ...string) *process {
	w.write("policy.yaml", policy)
	return w.start("roll --yes --selector pool=workers --expect exit --policy policy.yaml --max-unavailable 1", append([]string{"--exec", update}, more...)...)
}

func TestGatesHoldEachStartAndSayWhy(t *testing.T) {
	w := begin(t, 2)
	server := w.prometheus()
	// As on OpenShift, the way in takes a token and has a CA of its own.
	target, err := url.Parse(server.URL)
	w.Check(err)
	var down atomic.Bool
	route := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		if down.Load() || r.Header.Get("Authorization") != "Bearer hunter2" {
			http.Error(response, "no", http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(response, r)
	}))
	defer route.Close()
	gate := func(expr string) string {
		return fmt.Sprintf("gates: [{alerts: {url: %q, ignore: [Watchdog]}}, {query: {url: %q, expr: %q, tokenFrom: TOKEN, caFrom: CA}}]", server.URL, route.URL, expr)
	}
	policy := gate("node_error_ratio < 0.5")
	w.flags(policy).exits(1, "gates[1]: tokenFrom: the variable TOKEN is not set")
	w.env = []string{"TOKEN=hunter2", "CA=" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: route.Certificate().Raw}))}
	w.flags(gate("no_such_series > 0"), "--dry-run").exits(0, "the query no_such_series > 0 returns no series")
	w.flags(gate("1 > bool 2"), "--dry-run").exits(0, "no instant vector")
	w.flags(gate("up ="), "--update-timeout", "1s").exits(3, "the gates have not passed for 1s", "parse error", "correct the gate")
	w.want("updated", "")

	down.Store(true)
	w.write("hold-a-1", "")
	w.write("hold-a-2", "")
	p := w.flags(policy).says("the gates to pass: the query to " + route.URL + " failed")
	w.want("updated", "")
	down.Store(false)
	w.Eventually("the first update", func() bool { return w.read("updated") != "" })
	first := w.read("updated")
	w.raiseAlert(server)
	w.remove("hold-a-1")
	w.remove("hold-a-2")
	p.says("the gates to pass: alert NodeErrors is firing").says("  done")
	w.want("updated", first)
	w.remove("errors")
	if strings.Contains(p.exits(0).said(), "hunter2") {
		t.Error("the token is in the output")
	}
	w.want("updated", "a-1 a-2")
}

func TestCanarySoaksWithReplicasThatMoveWithinTheirBudget(t *testing.T) {
	w := begin(t, 3)
	const policy = "canary: {nodes: 1, soak: 3s}"
	w.flags(policy, "--dry-run").exits(0, "soaks with only its DaemonSets")
	client := w.planes["a"].Client
	w.create("a", workload.Deployment("web", 9, workload.Pod{CPU: "500m"}), workload.PDB("web", "1"), workload.Deployment("only", 1, workload.Pod{}))
	watcher, err := witness.Start(t.Context(), client, witness.Options{Budgets: []witness.Budget{{Name: "all", Limit: 1}}, CanaryMoves: 3})
	w.Check(err)
	p := w.flags(policy).says("to soak until")
	canary := strings.TrimSpace(w.read("updated"))
	if there := w.kubectl("a", "get pods -o name --field-selector spec.nodeName="+canary); strings.Count(there, "pod/web") != 3 || strings.Contains(there, "only") {
		t.Errorf("the canary %s soaks with %q, want three replicas of web", canary, there)
	}
	if strings.Contains(p.exits(0).said(), "only its DaemonSets") {
		t.Error("it warns of a canary without load")
	}
	report, err := watcher.Stop(t.Context())
	if w.Check(err); len(report.Violations()) > 0 {
		t.Error(report.Violations())
	}
}

func TestFlagsRolloutIsUndoneAndKeptInTheHistory(t *testing.T) {
	w := begin(t, 3)
	posted := w.webhook()
	w.flags("{}", "--dry-run").exits(0, "It cannot be undone, as no undo command is given")
	w.flags("{}", "--reason", "first <b>try</b> @all").exits(0)
	w.must(1, "rollout undo --yes", "cannot be undone", "--command")
	// The update may have changed the label by which the nodes were chosen.
	w.kubectl("a", "label node a-2 pool=other --overwrite")
	w.start("rollout undo --yes --command", undo).exits(0, "is undone")
	w.start("rollout undo --yes --command", undo).exits(0, "was undone at")
	w.want("undone", "a-1 a-2 a-3")

	w.remove("undone")
	w.remove("updated")
	w.write("fail-a-1", "")
	w.write("fail-a-3", "")
	w.flags("{onFailure: Undo, notify: [{urlFrom: HOOK, events: [Failed, Finished]}]}", "--again", "--undo", undo, "--reason", "second try").exits(1, "A failure is undone by the undo command", "is undone")
	w.want("undone", w.read("updated"))
	w.wantCordoned("")
	w.wantEvents(posted(), "Failed Finished")

	var history struct {
		Rollouts []struct {
			State, By, Reason string
			Nodes             []struct{ Phase string }
		}
	}
	w.must(0, "rollout history -o json").decode(&history)
	var got []string
	for _, r := range history.Rollouts {
		if got = append(got, fmt.Sprint(r.State, " ", len(r.Nodes), " ", r.Reason)); !strings.Contains(r.By, "@") {
			t.Errorf("it was run by %q", r.By)
		}
	}
	if want := "complete 1 onFailure is Undo; aborted 2 second try; complete 3 ; complete 3 first <b>try</b> @all"; strings.Join(got, "; ") != want {
		t.Errorf("the history is %q, want %q", got, want)
	}
	w.must(0, "rollout history", "the command exited with status 1")
	w.must(0, "rollout history -o markdown", "first `<b>try</b>` `@all`")
}

func TestDeadWebhookHoldsNothingUpAndItsURLStaysSecret(t *testing.T) {
	w := begin(t, 2)
	// It takes connections, and never answers.
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	w.Check(err)
	defer silent.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	const policy = "notify: [{urlFrom: SILENT}, {urlFrom: CLOSED}]"
	w.flags(policy).exits(1, "the variable SILENT is not set")
	w.wantUntouched("a")
	w.env = []string{"SILENT=http://" + silent.Addr().String() + "/hunter2", "CLOSED=" + closed.URL + "/hunter2"}
	said := w.flags(policy).exits(0, "the webhook in SILENT has not answered", "the webhook in CLOSED was not told of Started").said()
	if said += w.kubectl("a", "get configmaps,events -A -o yaml"); strings.Contains(said, "hunter2") || strings.Contains(said, silent.Addr().String()) {
		t.Error("a webhook's URL is in the output or in the cluster")
	}
}
