package ionoscloud_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/ionoscloud"
)

// session is a contract with a pool "p" of three nodes.
type session struct {
	*testing.T
	cloud       *ionoscloud.Cloud
	cluster     *ionoscloud.Cluster
	pools, pool string
}

func open(t *testing.T, config ionoscloud.Config) session {
	t.Helper()
	s := session{T: t}
	var err error
	if s.cloud, err = ionoscloud.Start(config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.cloud.Close() })
	s.cluster, _ = s.cloud.AddCluster("c", nil) // only a plane can make it fail
	home := s.cloud.AddDatacenter("d", "de/fra")
	home.AddLAN("private", false)
	id, err := s.cluster.AddPool(t.Context(), ionoscloud.Properties{
		Name: "p", DatacenterID: home.ID, NodeCount: 3, CoresCount: 1, RAMSize: 2048, AvailabilityZone: "AUTO", StorageType: "HDD", StorageSize: 10,
		Labels: map[string]string{"a": "1"}, Annotations: map[string]string{"b": "2"},
	}, false)
	if err != nil {
		t.Fatal(err)
	}
	s.pools = "/k8s/" + s.cluster.ID + "/nodepools"
	s.pool = s.pools + "/" + id
	return s
}

func (s session) want(status int, method, path, properties string) string {
	s.Helper()
	request, _ := http.NewRequestWithContext(s.Context(), method, s.cloud.Endpoint()+path, strings.NewReader(fmt.Sprintf(`{"properties": {%s}}`, properties)))
	request.Header = http.Header{"Authorization": {"Bearer " + s.cloud.Token()}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		s.Errorf("%s %s got %d, want %d: %s", method, properties, response.StatusCode, status, body)
	}
	return string(body)
}

func TestUpdatesAreRefusedAsIONOSDocuments(t *testing.T) {
	s := open(t, ionoscloud.Config{})
	for _, properties := range []string{
		`"coresCount": 2`, `"k8sVersion": "1.32.7"`, `"k8sVersion": "1.20.10"`, `"serverType": ""`, `"nodeCount": 0`, `"colour": "red"`,
		`"autoScaling": {"minNodeCount": 4, "maxNodeCount": 5}`, `"lans": [{"id": 1, "datacenterId": ""}]`, `"lans": [{"id": 2}]`,
		`"publicIps": ["192.0.2.1"]`, `"taints": [{"key": "a", "effect": "Never"}]`, `"maintenanceWindow": {"dayOfTheWeek": "Monday"}`,
	} {
		s.want(http.StatusUnprocessableEntity, http.MethodPut, s.pool, properties)
	}
}

func TestMapThatIsSentReplacesAndPoolIsLockedUnseen(t *testing.T) {
	s := open(t, ionoscloud.Config{Delays: ionoscloud.Delays{Linger: time.Hour}})
	s.want(http.StatusAccepted, http.MethodPut, s.pool, `"labels": {"c": "3"}`)
	if p, _ := s.cluster.Pool("p"); len(p.Labels) != 1 || p.Labels["c"] != "3" || p.Annotations["b"] != "2" || p.State != "ACTIVE" {
		t.Errorf("the pool is %+v", p)
	}
	s.want(http.StatusUnprocessableEntity, http.MethodPut, s.pool, `"nodeCount": 4`)
	if listed := s.want(http.StatusOK, http.MethodGet, s.pools, ""); strings.Contains(listed, "properties") {
		t.Errorf("a list with no depth holds properties: %s", listed)
	}
}

func TestCallThatBreaksTheOpenAPIFileIsReported(t *testing.T) {
	upstream := os.Getenv("POOLWRIGHT_UPSTREAM")
	if upstream == "" {
		t.Skip("POOLWRIGHT_UPSTREAM does not name the folder of the vendors' files")
	}
	s := open(t, ionoscloud.Config{Upstream: upstream})
	s.want(http.StatusOK, http.MethodGet, s.pools+"?depth=1&limit=5", "")
	s.want(http.StatusAccepted, http.MethodPut, s.pool, `"labels": {}`)
	if err := s.cloud.Close(); err == nil || !strings.Contains(err.Error(), "no parameter limit") || !strings.Contains(err.Error(), `"nodeCount" is missing`) {
		t.Errorf("got %v", err)
	}
}
