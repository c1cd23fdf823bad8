package hosts_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/test/rig"
)

// poseAsOKD puts a proxy before the control plane, which answers the questions that tell a release of OKD.
func (w world) poseAsOKD(release string) {
	answers := map[string]string{"/apis/config.openshift.io/v1/clusterversions/version": `{"status": {"desired": {"version": "` + release + `.0"}}}`}
	if minor, isOld := strings.CutPrefix(release, "3."); isOld {
		answers = map[string]string{"/oapi": "{}", "/version": `{"gitVersion": "v1.` + minor + `.0+a0ce1bc657"}`}
	}
	w.pose(answers, 0)
}

func (w world) poseAsVersion(version string, ahead time.Duration) {
	w.pose(map[string]string{"/version": `{"gitVersion": "` + version + `"}`}, ahead)
}

// pose answers some paths itself, with a clock that is ahead.
func (w world) pose(answers map[string]string, ahead time.Duration) {
	target, err := url.Parse(w.Plane.Config.Host)
	w.Check(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(w.Plane.Config)
	w.Check(err)
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	for path, answer := range answers {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
			fmt.Fprint(w, answer)
		})
	}
	server := httptest.NewServer(routes)
	w.T.Cleanup(server.Close)
	w.Kubeconfig = w.Write("kubeconfig", fmt.Sprintf(
		"current-context: okd\ncontexts: [{name: okd, context: {cluster: okd}}]\nclusters: [{name: okd, cluster: {server: %q}}]\n", server.URL))
}

func TestOKD3SaysWhyItCannotDrain(t *testing.T) {
	w := begin(t, "")
	w.poseAsOKD("3.11")
	w.Must(0, w.Command("list"), "Ready")
	file := w.PoolFile("nodes", w.Group("nodes"))
	for _, line := range [][]string{w.Command("remove n1 --yes"), rig.Line("apply --yes -f", file), rig.Line("roll --yes -f", file)} {
		w.Must(1, line, "runs OKD 3.11, which lacks the Lease and eviction APIs")
	}
}
