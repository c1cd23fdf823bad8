package operator_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func (d *desk) ibmCluster(spec ibmcloud.ClusterSpec, pool ibmcloud.PoolSpec) (*ibmcloud.Cloud, *ibmcloud.Cluster) {
	cloud, err := ibmcloud.Start(ibmcloud.Config{WorkerQuota: 500})
	d.Check(err)
	d.T.Cleanup(func() { d.Check(cloud.Close()) })
	cluster, err := cloud.AddCluster(d.T.Context(), spec)
	d.Check(err)
	d.Check(cluster.AddPool(d.T.Context(), pool))
	return cloud, cluster
}

func (d *desk) wantDrained(undrained []string) {
	d.T.Helper()
	if len(undrained) > 0 {
		d.T.Errorf("pods %v were on machines when those went", undrained)
	}
}

// The operator runs in the cluster whose pool it keeps, with no Secret at all.
func TestIBMGPUExampleLivesUnderThePodsOwnIdentity(t *testing.T) {
	t.Parallel()
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plane.Stop)
	d := deskAt(t, plane, system)
	d.Plane = plane
	cloud, cluster := d.ibmCluster(ibmcloud.ClusterSpec{Name: "samplecluster", Provider: ibmcloud.VPC, OpenShift: true, Kube: plane.Client},
		ibmcloud.PoolSpec{Name: "default", Flavor: "bx2.4x16", SizePerZone: 2, Zones: []string{"us-south-1"}})
	cloud.Trust("nodes", "pod-token")
	d.env = append(d.env, "IBMCLOUD_IAM_API_ENDPOINT="+cloud.IAMEndpoint(), "IBMCLOUD_CS_API_ENDPOINT="+cloud.Endpoint(),
		"IBMCLOUD_CR_PROFILE=nodes", "IBMCLOUD_CR_TOKEN=@"+d.File("pod-token"))
	d.install()
	// The namespace enforces the restricted standard, so these pods are admitted under it.
	d.kubectl("rollout status deployment/poolwright --timeout", patience.String())
	d.start("--leader-elect")

	d.kubectl("apply -f", examples+"ibm-gpu.yaml")
	d.ready("pipelines-l4", 1)
	d.kubectl("scale pool pipelines-l4 --replicas 2")
	d.ready("pipelines-l4", 2)
	if table := strings.Join(strings.Fields(d.kubectl("get pools")), " "); !strings.Contains(table, "pipelines-l4 ibm samplecluster 2 2 0 True Ready") {
		t.Errorf("kubectl get pools shows %s", table)
	}
	workers := cluster.Workers("pipelines-l4")
	d.Occupy("inference", workload.Pod{Tolerations: tolerateAll}, workers[0].Node, workers[1].Node)
	d.kubectl("scale pool pipelines-l4 --replicas 1")
	d.ready("pipelines-l4", 1)
	cluster.ReleasePatch()
	d.patch("pipelines-l4", `{"rollout":{}}`)
	d.Eventually("the replacement", func() bool { return cluster.Counts().Replaces == 1 })
	d.until("pipelines-l4", "the update's end", updated)
	if events := d.kubectl("get events --field-selector involvedObject.kind=Pool"); !strings.Contains(events, "asked to create the pool") {
		t.Errorf("the events are:\n%s", events)
	}
	d.delete("pipelines-l4")
	if counts := cluster.Counts(); counts != (ibmcloud.Counts{Pools: 1, Zones: 1, Workers: 3, Replaces: 1, Removed: 2}) || len(cluster.Workers("pipelines-l4")) > 0 {
		t.Errorf("IBM counts %+v", counts)
	}
	d.wantDrained(cluster.Undrained())
}

func TestIBMClassicExampleLivesAndScalesPerZone(t *testing.T) {
	t.Parallel()
	d, plane := newDesk(t), controlplane.Private(t)
	cloud, cluster := d.ibmCluster(ibmcloud.ClusterSpec{Name: "classiccluster", Provider: ibmcloud.Classic, Kube: plane.Client},
		ibmcloud.PoolSpec{Name: "default", Flavor: "b3c.4x16", SizePerZone: 1, Zones: []string{"dal12"}})
	d.secret(cloud.Env(), plane.Kubeconfig)
	d.start()

	d.kubectl("apply -f", examples+"ibm-classic.yaml")
	d.ready("general", 12)
	d.refused("cannot be spread over 2 zones", "scale pool general --replicas 11")
	d.kubectl("scale pool general --replicas 10")
	d.ready("general", 10)
	// As with a Deployment, the file's size comes back.
	d.kubectl("apply -f", examples+"ibm-classic.yaml")
	d.ready("general", 12)
	d.refused("stays with its cluster", "patch pool general --type merge -p", `{"spec":{"ibm":{"cluster":"other"}}}`)
	d.refused("stays with its pool", "patch pool general --type merge -p", `{"spec":{"poolName":"default"}}`)
	d.delete("general")
	if left := cluster.Workers("general"); len(left) > 0 || len(cluster.Workers("default")) != 1 {
		t.Errorf("workers %v are left", left)
	}
}

func TestIONOSExamplesLiveAndOneReplacesTheOther(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := rig.NewIONOS(t, controlplane.Private(t), ionoscloud.Config{})
	w.Cloud.AddIPBlock("egress", "de/fra", 6)
	w.Cloud.AddIPBlock("egress-2", "de/fra", 6)
	d.secret(w.Cloud.Env(), "")
	d.start()

	d.kubectl("apply -f", examples+"ionos.yaml")
	d.ready("workers", 2)
	d.kubectl("scale pool workers --replicas 3")
	d.await("workers", "Synced", "Synced", "spec.size has no effect")
	d.patch("workers", `{"autoscaling":null}`)
	d.ready("workers", 3)

	d.kubectl("apply -f", examples+"ionos-replace.yaml")
	d.await("workers-2", "Stalled", "Conflict", "keeps pool workers", "pause it")
	d.kubectl("annotate pool workers", v1alpha1.PausedAnnotation+"=true")
	d.await("workers-2", "Synced", "Synced")
	if _, left := w.Cluster.Pool("workers"); left {
		t.Error("the old pool is still there")
	}
	d.kubectl("delete --wait=false pool workers")
	d.await("workers", "Stalled", "Paused")
	d.patch("workers", `{"deletionPolicy":"Orphan"}`)

	// A rival that is refused must not change what the name means to the pool's keeper.
	stale, _ := d.pool("workers-2")
	stale.Spec.PoolName, stale.Spec.Replaces, stale.Spec.IONOS.ID = "workers-2", "", "00000000-0000-4000-8000-000000000000"
	d.apply("stale", stale.Spec)
	d.await("stale", "Stalled", "Conflict")
	kept, _ := d.pool("workers-2")
	calls := len(w.Cloud.Calls())
	w.Eventually("further passes", func() bool { return len(w.Cloud.Calls()) > calls+40 })
	if now, _ := d.pool("workers-2"); now.ResourceVersion != kept.ResourceVersion {
		t.Errorf("beside the rival, the status went from %+v to %+v", kept.Status, now.Status)
	}
	d.delete("stale")

	d.delete("workers-2")
	_, stays := d.pool("workers")
	if _, left := w.Cluster.Pool("workers-2"); left || stays {
		t.Errorf("the new pool is left: %t; the old Pool: %t", left, stays)
	}
}

func TestCapacityBlockExampleIsBoughtOnApprovalAndFollowsTheBlock(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.Plane = controlplane.Private(t)
	cloud := ec2.Start(ec2.Config{})
	t.Cleanup(cloud.Close)
	cloud.AddOffering(ec2.Offering{Start: cloud.Now().Add(48 * time.Hour).Truncate(time.Hour)})
	cluster, err := hypershift.Start(t.Context(), hypershift.Config{Name: "cb-np-hcp", Namespace: "clusters", Management: d.home, Hosted: d.Plane, EC2: cloud})
	d.Check(err)
	t.Cleanup(func() { d.Check(cluster.Close()) })
	d.Check(cluster.AddPool(t.Context(), "workers", 1, false))
	d.manage("clusters", "cb-np-hcp")
	d.secret(cloud.Env(), "")
	operator := d.start("--trusted-namespaces", d.namespace)

	d.kubectl("apply -f", examples+"hypershift-capacity-block.yaml")
	d.kubectl("annotate pool cb-np", v1alpha1.ApprovalAnnotation+"=another-request")
	status := d.await("cb-np", "Stalled", "AwaitingApproval", v1alpha1.ApprovalAnnotation+"=first-run")
	d.Eventually("another pass", func() bool { return len(cloud.Calls()) > 6 })
	if len(cloud.Purchases()) > 0 || status.Purchase == nil || !strings.HasSuffix(status.Purchase.Fee, " USD") {
		t.Fatalf("before its approval, EC2 counts %v, and the status shows %+v", cloud.Purchases(), status.Purchase)
	}
	if searches := slices.DeleteFunc(cloud.Calls(), func(c ec2.Call) bool { return !c.Searches() }); len(searches) != 1 {
		t.Errorf("EC2 was searched %d times", len(searches))
	}
	d.kubectl("annotate --overwrite pool cb-np", v1alpha1.ApprovalAnnotation+"=first-run")
	block := d.await("cb-np", "Ready", "Scheduled").Reservation

	cloud.AdvanceTo(block.Start.Time)
	d.ready("cb-np", 1)
	d.measures(operator, `poolwright_pool_block_end_seconds{pool="cb-np",NS,reservation="`+block.ID+`"} 86`)
	d.kubectl("scale pool cb-np --replicas 0")
	d.ready("cb-np", 0)
	d.kubectl("scale pool cb-np --replicas 1")
	d.ready("cb-np", 1)

	// A spec that cannot be applied must not cost the drain.
	machines, _ := cluster.Machines("cb-np")
	d.Occupy("training", workload.Pod{}, machines[0].Node)
	d.patch("cb-np", `{"hypershift":{"upgradeType":"InPlace"}}`)
	d.await("cb-np", "Stalled", "Refused")
	// Nor must one that a new leader cannot even plan. Its hook is not run.
	d.patch("cb-np", `{"labels":{"team":"not a value"}}`)
	d.await("cb-np", "Stalled", "Invalid")
	ran := filepath.Join(t.TempDir(), "ran")
	d.patch("cb-np", `{"rollout":{"beforeDrain":[{"exec":": >`+ran+`"}]}}`)
	d.await("cb-np", "Stalled", "Unsupported")
	d.Check(operator.Process.Kill())
	d.env = append(d.env, "HOME="+t.TempDir()) // A command needs somewhere to keep its output.
	d.start("--trusted-namespaces", d.namespace)
	cloud.AdvanceTo(block.DrainAt.Time)
	d.Eventually("the drain", func() bool { machines, _ := cluster.Machines("cb-np"); return len(machines) == 0 })
	if _, err := os.Stat(ran); err == nil {
		t.Error("the hook ran")
	}
	d.patch("cb-np", `{"hypershift":{"upgradeType":null},"labels":{"team":null},"rollout":null}`)
	d.await("cb-np", "Ready", "Ended")
	d.delete("cb-np")
	if _, left := cluster.Machines("cb-np"); left || len(cloud.Purchases()) != 1 || len(cloud.Reclaimed()) > 0 {
		t.Errorf("the NodePool is left: %t; EC2 counts %v, and took back %v", left, cloud.Purchases(), cloud.Reclaimed())
	}
	d.wantDrained(cluster.Undrained())
}
