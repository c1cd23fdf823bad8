package ibm_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// cutNodeWatch leads commands through a proxy on which the next watch of Nodes stays open and silent, until
// mend is called. Each of before is called ahead of every request.
func (w world) cutNodeWatch(before ...func(*http.Request)) (mend func()) {
	target, err := url.Parse(w.Plane.Config.Host)
	w.Check(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	proxy.Transport, err = rest.TransportFor(w.Plane.Config)
	w.Check(err)
	var cut atomic.Bool
	mended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		for _, call := range before {
			call(r)
		}
		if strings.HasSuffix(r.URL.Path, "/nodes") && r.URL.Query().Has("watch") && !cut.Swap(true) {
			select {
			case <-r.Context().Done():
				return
			case <-mended:
			}
		}
		proxy.ServeHTTP(reply, r)
	}))
	w.T.Cleanup(server.Close)
	w.Kubeconfig = w.File("")
	w.Check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"prod": {Server: server.URL}}, Contexts: map[string]*clientcmdapi.Context{"prod": {Cluster: "prod"}}, CurrentContext: "prod",
	}, w.Kubeconfig))
	return func() { close(mended) }
}

// interrupt runs a command until it says something.
func (w world) interrupt(line []string, text string) rig.Result {
	w.T.Helper()
	ctx, cut := rig.CutOff(w.T.Context())
	running := w.Begin(ctx, line...)
	w.Await(running, text)
	cut()
	return running.Wait()
}

func TestNodeThatRegistersWhileTheWatchIsCutIsDrained(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Cluster.SetQuirks(ibmcloud.Quirks{StallOrder: 1})
	w.interrupt(w.on("apply --yes", "web", w.Spec(1, w.Zones[0])), "provisioning")
	w.cutNodeWatch()
	// The labels are set once the watch has begun, and before the shrink.
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "setWorkerPoolLabels", OnHit: func() {
		w.Cluster.SetQuirks(ibmcloud.Quirks{})
		w.Eventually("a running worker", func() bool {
			worker := w.Cluster.Workers("web")[0]
			return worker.State == "deployed" && worker.Node != ""
		})
		w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	}})
	spec := w.Spec(0, w.Zones[0])
	spec.Labels = map[string]string{"team": "shop"}
	w.Must(0, w.on("apply --yes", "web", spec))
	w.wantCounts(ibmcloud.Counts{Pools: 1, Zones: 1, Workers: 1, Removed: 1})
}

func TestRolloutSparesAWorkerWhoseNodeRegistersWhileTheWatchIsCut(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, true)
	node := w.Node(w.Nodes("web")[0])
	w.Check(machine.Remove(t.Context(), w.Plane.Client, node.Name))
	// A rollout writes its record once it has read the Nodes, and before it acts.
	recording, registered := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(recording)
		select {
		case <-registered:
		case <-t.Context().Done():
		}
	})
	mend := w.cutNodeWatch(func(r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps") {
			hold()
		}
	})
	running := w.Begin(t.Context(), at("roll web --yes")...)
	w.Eventually("the rollout's record", func() bool {
		select {
		case <-recording:
			return true
		default:
			return running.Ended()
		}
	})
	w.Check(machine.Register(t.Context(), w.Plane.Client, machine.Spec{Name: node.Name, Labels: node.Labels, ProviderID: node.Spec.ProviderID, Addresses: node.Status.Addresses}))
	w.Occupy("shop", workload.Pod{}, node.Name)
	close(registered)

	w.Eventually("a refusal or a replacement", func() bool {
		return running.Said("has registered as node "+node.Name) || len(w.Writes()) > 0 || running.Ended()
	})
	if writes := w.Writes(); len(writes) > 0 {
		t.Fatalf("IBM got %+v while the worker's Node had a pod", writes)
	}
	mend()
	w.Finish(running)
	w.wantCounts(ibmcloud.Counts{Replaces: 1, Workers: 1})
}

func TestRunningWorkerWithNoNodeIsNotTakenForDrained(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.seed("web", 1, false)
	node := w.Node(w.Nodes("web")[0])
	w.Occupy("shop", workload.Pod{}, node.Name)
	// This Node no longer says whose it is.
	w.Label([]string{node.Name}, "ibm-cloud.kubernetes.io/worker-id", "another")
	if result := w.interrupt(at("scale web --yes --size 0"), "to register its Node"); !strings.Contains(result.Err, "which runs and must be drained") {
		t.Errorf("the command did not wait for the Node:\n%s", result)
	}
	w.wantUntouched()
}

func TestResumedSpreadingStillWaitsForEveryNewWorker(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	w.seed("web", 2, false)
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Cluster.SetQuirks(ibmcloud.Quirks{StallOrder: 2})
	line := w.on("apply --yes", "web", w.Spec(2, w.Zones[:2]...))
	w.interrupt(line, "as the resize picks by state")

	resumed := w.Begin(t.Context(), line...)
	w.Await(resumed, "as the resize picks by state")
	w.Cluster.SetQuirks(ibmcloud.Quirks{})
	w.Finish(resumed)
	w.wantCounts(ibmcloud.Counts{Zones: 1, Workers: 2, Removed: 2})
}
