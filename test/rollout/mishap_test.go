package rollout_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

// behindGate sends the program's calls through a gate, which may refuse each in the API server's place.
func (r *rig) behindGate(refusal func(*http.Request) *apierrors.StatusError) *httptest.Server {
	server, err := url.Parse(r.Config.Host)
	r.must(err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(r.Config)
	r.must(err)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		refused := refusal(request)
		if refused == nil {
			proxy.ServeHTTP(w, request)
			return
		}
		status := refused.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}))
	r.Cleanup(gate.Close)
	r.write("gated", `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+gate.URL+`"}}]}`)
	r.kubeconfig = filepath.Join(r.dir, "gated")
	return gate
}

func TestCordonThatAdmissionDeniesEndsTheRunWithItsCause(t *testing.T) {
	r := newRig(t, 2)
	r.behindGate(func(request *http.Request) *apierrors.StatusError {
		if request.Method != http.MethodPatch {
			return nil
		}
		return apierrors.NewBadRequest(`admission webhook "freeze" denied the request`)
	})
	r.roll().exits(1, "the cluster denies a change to node n-1", `webhook "freeze"`)
	r.expectUpdated("")
}

func TestCredentialsThatExpireMidwayEndTheRunWithTheirCause(t *testing.T) {
	r := newRig(t, 2)
	var expired atomic.Bool
	gate := r.behindGate(func(*http.Request) *apierrors.StatusError {
		if !expired.Load() {
			return nil
		}
		return apierrors.NewUnauthorized("the token has expired")
	})
	r.write("hold", "")
	p := r.roll()
	r.untilUpdating(1)
	expired.Store(true)
	gate.CloseClientConnections()
	p.exits(1, "the token has expired", "log in again")
	r.remove("hold")
	expired.Store(false)
	r.roll().exits(0)
	r.expectUpdated("n-1 n-2")
}

func TestEvictionThatFindsNoBudgetHasNotEvicted(t *testing.T) {
	r := newRig(t, 2)
	r.place("osd", "n-1", workload.Pod{})
	var refused atomic.Bool
	r.behindGate(func(request *http.Request) *apierrors.StatusError {
		if !strings.HasSuffix(request.URL.Path, "/eviction") || refused.Swap(true) {
			return nil
		}
		return apierrors.NewNotFound(policyv1.Resource("poddisruptionbudgets"), "osd")
	})
	if run := r.roll("--node", "n-1", "-o", "json").exits(0).answer(); run.Evictions != 1 {
		t.Errorf("%d evictions are counted for one pod", run.Evictions)
	}
}

func TestLaterCordonOfANodeThatAUserGaveBackIsNotOurs(t *testing.T) {
	r := newRig(t, 2)
	r.write("fail-n-1", "")
	r.roll().exits(1)
	r.remove("fail-n-1")
	r.kubectl("uncordon", "n-1")
	r.kubectl("cordon", "n-1")
	r.roll("--max-unavailable", "2").exits(3, "n-1")
	r.expectUpdated("n-1 n-2")
	r.expectCordoned("n-1")
}

func TestRebootAfterAFailedCommandIsNoSignOfAnUpdate(t *testing.T) {
	r := newRig(t, 1)
	r.write("fail-n-1", "")
	r.roll("--expect", "reboot").exits(1)
	r.remove("fail-n-1")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	p := r.roll("--expect", "reboot").says("node n-1 to boot again")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	p.exits(0)
	r.expectUpdated("n-1 n-1")
}

func TestNewcomerIsNoSuccessorWhileTheOldNodeLivesOn(t *testing.T) {
	r := newRig(t, 1)
	p := r.roll("--expect", "replace").says("a successor to appear")
	r.must(machine.Register(r.ctx, r.Client, machine.Spec{Name: "fresh", Labels: map[string]string{"pool": "workers"}}))
	p.says("node n-1 to go")
	r.must(machine.Remove(r.ctx, r.Client, "n-1"))
	p.exits(0)
}

func TestFailedNodeThatWasDeletedSinceIsSkipped(t *testing.T) {
	r := newRig(t, 1)
	const policy = "{beforeDrain: [{exec: exit 1}], oneAtATime: topology.kubernetes.io/zone}"
	r.rollWith(policy).exits(1)
	r.must(machine.Remove(r.ctx, r.Client, "n-1"))
	r.rollWith(policy).exits(0, "Skipped: n-1")
}

func TestCommandOfAnEarlierRunnerIsEndedAtTheUpdateTimeout(t *testing.T) {
	r := newRig(t, 1)
	const command = `trap 'echo ended >signal; exit 1' TERM; ` + update
	r.write("hold", "")
	p := r.roll("--exec", command)
	r.untilUpdating(1)
	p.kill()
	r.roll("--exec", command, "--update-timeout", "1s").exits(1, "did not end within 1s")
	if got := r.read("signal"); got != "ended\n" {
		t.Errorf("the command was not told to end: %q", got)
	}
}

func TestInterruptEndsTheHookOfANodeThatItGivesBack(t *testing.T) {
	r := newRig(t, 1)
	r.write("hold", "")
	p := r.rollWith(`beforeDrain: [{exec: 'while [ -e hold ]; do sleep 0.05; done'}]`).says("hook beforeDrain-1 to end")
	r.must(p.cmd.Process.Signal(os.Interrupt))
	p.exits(1, "The same command resumes")
	r.expectCordoned("")
}

func TestSecondRunnerOfAnIdleRolloutTakesItOverOnce(t *testing.T) {
	r := newRig(t, 2)
	const policy = "canary: {nodes: 1, soak: 1h}"
	first := r.rollWith(policy).says("canary n-1 to soak")
	second := r.rollWith(policy).says("canary n-1 to soak")
	first.says("which has taken over")
	r.must(first.cmd.Process.Signal(os.Interrupt))
	first.exits(1)
	if said := first.err.String(); strings.Contains(said, "resuming") {
		t.Errorf("the first runner took the rollout back:\n%s", said)
	}
	second.kill()
}
