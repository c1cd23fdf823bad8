package ibmcloud_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/ibmcloud"
)

const getCluster = "GET /v2/getCluster?cluster=c"

func TestOnlyALiveTokenOfTheRightKeyIsServed(t *testing.T) {
	s := newSession(t, ibmcloud.Config{TokenLifetime: time.Second}, ibmcloud.ClusterSpec{Provider: ibmcloud.VPC})
	s.expect(getCluster, "", 200)
	time.Sleep(time.Second)
	s.expect(getCluster, "", 401)
	if status := s.logIn("wrong"); status != 400 {
		t.Errorf("a wrong key got status %d, want 400", status)
	}
	s.expect(getCluster, "", 401)
}

func TestTheRequestAfterTwoHundredIsRefused(t *testing.T) {
	s := newSession(t, ibmcloud.Config{RateWindow: time.Hour}, ibmcloud.ClusterSpec{Provider: ibmcloud.VPC})
	for range 200 {
		s.expect(getCluster, "", 200)
	}
	s.expect(getCluster, "", 429)
}

func TestRefusalsCarryIBMsCodes(t *testing.T) {
	s := roks(t)
	s.expect("GET /v2/getCluster?cluster=other", "", 404, "G0004", "incidentID")
	s.create("default", "bx2.4x16", 1, 409, "E0d39")
	s.resize("default", 1, 400, "E1437")
	s.expect("DELETE /v1/clusters/c/workerpools/default", "", 400, "E1437")
	s.expect("POST /v2/vpc/createWorkerPoolZone", `{"cluster":"c","workerPoolID":"default","id":"us-south-2","subnetID":"none"}`, 400, "P4102")
	s.expect("GET /v2/classic/getWorkers?cluster=c", "", 400)
	must(t, s.cluster.SetAutoscaled("default", true))
	s.resize("default", 3, 400, "iks-ca-configmap")
}

func TestBodiesAreStrict(t *testing.T) {
	s := roks(t)
	for route, body := range map[string]string{
		"POST /v2/resizeWorkerPool":    `{"cluster":"c","workerpool":"default"}`,
		"POST /v2/rebalanceWorkerPool": `{"cluster":"c","workerpool":"default","size":2}`,
		"POST /v2/setWorkerPoolTaints": `{"cluster":"c","workerpool":"default","taints":{"k":"NoSchedule"}}`,
		"POST /v2/setWorkerPoolLabels": `{"cluster":"c","workerpool":"default","labels":{"ibm-cloud.kubernetes.io/worker-pool-id":"x"}}`,
	} {
		s.expect(route, body, 400)
	}
}

func TestResourceGroupScopesNamesButNotIDs(t *testing.T) {
	s := roks(t)
	s.header.Set("X-Auth-Resource-Group", "another")
	s.expect(getCluster, "", 404)
	s.expect("GET /v2/getCluster?cluster="+s.cluster.ID(), "", 200)
}

func TestQuotasHold(t *testing.T) {
	s := roks(t)
	s.resize("default", 201, 400, "quota of 200")
	s.resize("default", 501, 400, "at most 500")
	for i := range 11 {
		s.create(fmt.Sprint("p", i), "bx2.4x16", 0, 201)
		s.addZone(fmt.Sprint("p", i), "us-south-1", 201)
	}
	s.addZone("default", "us-south-2", 400, "RHCOS")
}

func TestNewPoolReadsBalancedBeforeItHasWorkers(t *testing.T) {
	s := roks(t)
	s.cluster.SetQuirks(ibmcloud.Quirks{ZoneMessage: "back end down", FailProvisioning: 1})
	s.create("new", "bx2.4x16", 1, 201)
	s.addZone("new", "us-south-1", 201)
	s.expect("GET /v2/vpc/getWorkerPool?cluster=c&workerpool=new", "", 200, `"isBalanced":true`, `"workerCount":0`, "back end down")
	if workers := s.expect("GET /v2/vpc/getWorkers?cluster=c&pool=new", "", 200); workers != "[]\n" {
		t.Errorf("workers = %s, want none yet", workers)
	}
	s.cluster.SetQuirks(ibmcloud.Quirks{})
	eventually(t, "the worker to fail", func() bool { return s.cluster.Workers("new")[0].State == "provision_failed" })
}

func TestRemovedPoolStaysListed(t *testing.T) {
	s := roks(t)
	s.create("old", "bx2.4x16", 1, 201)
	s.expect("POST /v2/removeWorkerPool", `{"cluster":"c","workerpool":"old"}`, 202)
	s.expect("GET /v2/getWorkerPools?cluster=c", "", 200, `"poolName":"old"`, `"actualState":"deleted"`)
	s.create("old", "bx2.4x16", 1, 201)
}

func TestShrinkTakesUnhealthyThenOlderThenFirstByID(t *testing.T) {
	s := roks(t)
	s.resize("default", 5, 202)
	before := s.settled("default", 5)
	must(t, s.cluster.SetHealth(before[3].ID, "critical"))
	for i, want := range [][]ibmcloud.Worker{
		{before[0], before[1], before[2], before[4]},
		{before[1], before[2], before[4]},
		{before[2], before[4]},
	} {
		s.resize("default", 4-i, 202)
		if got := s.settled("default", 4-i); !reflect.DeepEqual(got, want) {
			t.Fatalf("workers = %v, want %v", got, want)
		}
	}
}

func TestReplaceMakesNothingWhileAutoRebalanceIsOff(t *testing.T) {
	s := roks(t)
	workers := s.cluster.Workers("default")
	s.expect("POST /v2/removeWorker", fmt.Sprintf(`{"cluster":"c","workerID":%q}`, workers[0].ID), 204)
	s.expect("GET /v2/vpc/getWorkerPools?cluster=c", "", 200, `"autobalanceEnabled":false`)
	s.expect("POST /v2/vpc/replaceWorker", fmt.Sprintf(`{"cluster":"c","workerID":%q,"update":true}`, workers[1].ID), 204)
	s.settled("default", 0)
	s.expect("POST /v2/rebalanceWorkerPool", `{"cluster":"c","workerpool":"default"}`, 202)
	s.settled("default", 2)
}

func TestOnlyAnUpdateTakesTheMastersMinor(t *testing.T) {
	s := newSession(t, ibmcloud.Config{Delays: ibmcloud.Delays{Reload: time.Hour}}, ibmcloud.ClusterSpec{Provider: ibmcloud.Classic})
	s.cluster.UpgradeMaster()
	for i, action := range [][2]string{{"reload", "1.36.5_1540 (pending)"}, {"update", "1.37.5_1540 (pending)"}} {
		path := "/v1/clusters/c/workers/" + s.cluster.Workers("default")[i].ID
		s.expect("PUT "+path, fmt.Sprintf(`{"action":%q}`, action[0]), 204)
		s.expect("GET "+path, "", 200, action[1])
		s.expect("PUT "+path, `{"action":"update"}`, 409)
	}
}

func TestFailedCallChangesNothingAndDroppedReplyDoes(t *testing.T) {
	s := roks(t)
	s.cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.Fail, Route: "resize"})
	s.cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Nth: 3})
	s.expect(getCluster, "", 200)
	s.resize("default", 9, 500, "E0004")
	if _, _, err := s.send(http.MethodPost, s.cloud.Endpoint()+"/v2/resizeWorkerPool", `{"cluster":"c","workerpool":"default","size":3}`, s.header); err == nil {
		t.Error("the third call got a reply")
	}
	if got, want := s.cluster.Counts(), (ibmcloud.Counts{Workers: 1}); got != want {
		t.Errorf("counts = %+v, want %+v", got, want)
	}
}

func TestRepliesHaveOnlyFieldsThatIBMsRecordingsHave(t *testing.T) {
	upstream := os.Getenv("POOLWRIGHT_UPSTREAM")
	if upstream == "" {
		t.Skip("POOLWRIGHT_UPSTREAM does not name the folder of vendors' recordings")
	}
	s := roks(t)
	for file, route := range map[string]string{
		"roks-getCluster-normal.json":      "GET /v2/vpc/getCluster?cluster=c",
		"roks-getWorkerPools-pending.json": "GET /v2/vpc/getWorkerPools?cluster=c",
		"roks-getWorkers-normal.json":      "GET /v2/vpc/getWorkers?cluster=c",
	} {
		data, err := os.ReadFile(filepath.Join(upstream, "ibm", file))
		must(t, err)
		var ours, recorded any
		must(t, json.Unmarshal(data, &recorded))
		must(t, json.Unmarshal([]byte(s.expect(route, "", 200)), &ours))
		checkShape(t, file, ours, recorded)
	}
}

func checkShape(t *testing.T, path string, ours, recorded any) {
	t.Helper()
	if reflect.TypeOf(ours) != reflect.TypeOf(recorded) {
		t.Errorf("%s is %T, but IBM sends %T", path, ours, recorded)
		return
	}
	switch ours := ours.(type) {
	case []any:
		checkShape(t, path+"[0]", ours[0], recorded.([]any)[0])
	case map[string]any:
		for key, value := range ours {
			checkShape(t, path+"."+key, value, recorded.(map[string]any)[key])
		}
	}
}
