package operator_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// The leader dies with one worker being replaced, and with a purchase made whose reply it never hears.
func TestSecondReplicaFinishesARolloutAndAPurchase(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{Provision: 200 * time.Millisecond, Delete: 200 * time.Millisecond})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 4, Zones: w.Zones[:1], Outdated: true})
	w.Occupy("shop", workload.Pod{}, w.Nodes("web")...)
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("shop", "1")))
	w.Check(workload.Settle(t.Context(), w.Plane.Client))

	shop := newDesk(t)
	cloud := ec2.Start(ec2.Config{Lag: time.Minute})
	t.Cleanup(cloud.Close)
	cloud.AddStock(ec2.Stock{Zone: cloud.Zones()[0], HourlyCents: 1180})
	hosted, err := controlplane.Start(t.Context(), controlplane.Options{Bare: true})
	d.Check(err)
	t.Cleanup(hosted.Stop)
	aws := rig.NewHyperShift(t, hosted, rig.HyperShiftConfig{EC2: cloud})
	shop.secret(cloud.Env(), aws.Kubeconfig)

	flags := []string{"--leader-elect", "--watch-namespaces", shop.namespace}
	first := d.start(flags...)
	d.Eventually("a leader", func() bool { return strings.Contains(first.said(), "Starting workers") })
	second := d.start(flags...)
	d.Eventually("a ready standby", func() bool { return d.get(second.health, "/readyz") == "ok" })

	watcher, err := witness.Start(t.Context(), w.Plane.Client, witness.Options{Budgets: []witness.Budget{{Name: "web", Limit: 2}}})
	d.Check(err)
	var inFlight sync.WaitGroup
	inFlight.Add(2)
	killed := make(chan struct{})
	hold := func() { inFlight.Done(); <-killed }
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "replaceWorker", Nth: 2, OnHit: hold})
	cloud.Inject(ec2.Fault{Kind: ec2.DropReply, Only: ec2.Call.Writes, OnHit: hold})

	block := aws.Spec(1)
	block.HyperShift.InstanceType = "p4d.24xlarge"
	block.HyperShift.CapacityBlock = &v1alpha1.CapacityBlock{Request: "once", Duration: metav1.Duration{Duration: 24 * time.Hour}, MaxFee: "400", Currency: "USD"}
	shop.apply("gpu", block)
	web := w.Spec(4, w.Zones[0])
	d.apply("web", web)
	d.patch("web", `{"rollout":{"maxUnavailable":2}}`)
	d.Eventually("the rollout", func() bool { return w.Cluster.Counts().Replaces >= 2 })
	shop.kubectl("annotate pool gpu", v1alpha1.ApprovalAnnotation+"=once")
	inFlight.Wait()
	if strings.Contains(second.said(), "Starting workers") {
		t.Error("both replicas work")
	}
	d.Check(first.Process.Kill())
	close(killed)

	// EC2 still hides the purchase when the second replica looks for it.
	shop.until("gpu", "the search for the purchase", func(s v1alpha1.PoolStatus) bool { return strings.Contains(s.Waiting, "whether the purchase was made") })
	cloud.Advance(time.Minute)
	shop.await("gpu", "Synced", "Synced")
	if purchases := cloud.Purchases(); len(purchases) != 1 || shop.await("gpu", "Synced", "Synced").Reservation.ID != purchases[0].ReservationID {
		t.Errorf("EC2 counts %v", purchases)
	}
	d.until("web", "the update's end", updated)
	report, err := watcher.Stop(t.Context())
	d.Check(err)
	if counts := w.Cluster.Counts(); len(report.Violations()) > 0 || report.PeakDown == 0 || counts != (ibmcloud.Counts{Replaces: 4, Workers: 4}) {
		t.Errorf("IBM counts %+v; %d were down at once: %v", counts, report.PeakDown, report.Violations())
	}
	d.wantDrained(w.Cluster.Undrained())
}
