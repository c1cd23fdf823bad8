package ibmcloud_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/ibmcloud"
)

// session is a logged-in user of an account with one cluster, "c", whose pool "default" has two outdated workers.
type session struct {
	t       *testing.T
	cloud   *ibmcloud.Cloud
	cluster *ibmcloud.Cluster
	header  http.Header
}

func newSession(t *testing.T, config ibmcloud.Config, spec ibmcloud.ClusterSpec) *session {
	t.Helper()
	cloud, err := ibmcloud.Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, cloud.Close()) })
	spec.Name = "c"
	cluster, err := cloud.AddCluster(t.Context(), spec)
	must(t, err)
	pool := ibmcloud.PoolSpec{Name: "default", Flavor: "bx2.4x16", SizePerZone: 2, Zones: []string{"us-south-1"}, Outdated: true}
	if spec.Provider == ibmcloud.Classic {
		pool.Flavor, pool.Zones = "b3c.4x16", []string{"dal12"}
	}
	must(t, cluster.AddPool(t.Context(), pool))
	s := &session{t, cloud, cluster, http.Header{"Content-Type": {"application/json"}}}
	s.logIn(cloud.APIKey())
	return s
}

func roks(t *testing.T) *session {
	t.Helper()
	return newSession(t, ibmcloud.Config{}, ibmcloud.ClusterSpec{Provider: ibmcloud.VPC, OpenShift: true})
}

func (s *session) logIn(key string) (status int) {
	s.t.Helper()
	form := url.Values{"grant_type": {"urn:ibm:params:oauth:grant-type:apikey"}, "apikey": {key}}
	status, body, err := s.send(http.MethodPost, s.cloud.IAMEndpoint()+"/identity/token", form.Encode(),
		http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	must(s.t, err)
	var reply struct {
		Token string `json:"access_token"`
	}
	must(s.t, json.Unmarshal([]byte(body), &reply))
	s.header.Set("Authorization", "Bearer "+reply.Token)
	return status
}

func (s *session) send(method, address, body string, header http.Header) (int, string, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, address, strings.NewReader(body))
	must(s.t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, string(reply), err
}

// expect sends a route such as "GET /v2/…", and checks the status and that the reply holds each text.
func (s *session) expect(route, body string, status int, texts ...string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	got, reply, err := s.send(method, s.cloud.Endpoint()+path, body, s.header)
	must(s.t, err)
	if got != status {
		s.t.Fatalf("%s %s: status %d, want %d: %s", route, body, got, status, reply)
	}
	for _, text := range texts {
		if !strings.Contains(reply, text) {
			s.t.Fatalf("%s: the reply lacks %s: %s", route, text, reply)
		}
	}
	return reply
}

func (s *session) create(name, flavor string, perZone, status int, texts ...string) {
	s.t.Helper()
	s.expect("POST /v2/vpc/createWorkerPool", fmt.Sprintf(`{"cluster":"c","name":%q,"flavor":%q,"vpcID":"r006-%s","workerCount":%d,"zones":[]}`,
		name, flavor, s.cluster.ID(), perZone), status, texts...)
}

func (s *session) addZone(pool, zone string, status int, texts ...string) {
	s.t.Helper()
	s.expect("POST /v2/vpc/createWorkerPoolZone", fmt.Sprintf(`{"cluster":"c","workerPoolID":%q,"id":%q,"subnetID":%q}`,
		pool, zone, s.cluster.AddSubnet(zone, pool)), status, texts...)
}

func (s *session) resize(pool string, perZone, status int, texts ...string) {
	s.t.Helper()
	s.expect("POST /v2/resizeWorkerPool", fmt.Sprintf(`{"cluster":"c","workerpool":%q,"size":%d}`, pool, perZone), status, texts...)
}

// settled waits until a pool has just n workers, all deployed.
func (s *session) settled(pool string, n int) (workers []ibmcloud.Worker) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("%d deployed workers in %s", n, pool), func() bool {
		workers = s.cluster.Workers(pool)
		for _, w := range workers {
			if w.State != "deployed" {
				return false
			}
		}
		return len(workers) == n
	})
	return workers
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
