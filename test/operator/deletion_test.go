package operator_test

import (
	"context"
	"strings"
	"testing"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/rig"
)

func (d *desk) awaitGone(name string) {
	d.T.Helper()
	d.Eventually("the end of Pool "+name, func() bool { _, exists := d.pool(name); return !exists })
}

// wantLeft checks that a pool of one worker still has it, and that commands may change the pool.
func wantLeft(w *rig.IBM, name string) {
	w.T.Helper()
	if len(w.Cluster.Workers(name)) != 1 {
		w.T.Fatalf("pool %s has lost its worker", name)
	}
	if plan := w.Must(0, rig.Line("delete --dry-run "+name+rig.AtIBM)); strings.Contains(plan.Out, "the operator keeps") {
		w.T.Errorf("pool %s is still claimed", name)
	}
}

func TestByDefaultOnlyThePoolThatAPoolCreatedIsDeletedWithIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	spec := w.Spec(1, w.Zones[0])
	for _, name := range []string{"adopted", "stated"} {
		w.Seed(ibmcloud.PoolSpec{Name: name, SizePerZone: 1, Zones: w.Zones[:1]})
	}
	d.start()
	for _, name := range []string{"adopted", "stated", "own", "remade"} {
		d.apply(name, spec)
	}
	d.patch("stated", `{"deletionPolicy":"Delete"}`)
	for _, name := range []string{"adopted", "stated", "own", "remade"} {
		d.ready(name, 1)
	}

	// Someone else makes a pool of the same name.
	d.kubectl("annotate pool remade", v1alpha1.PausedAnnotation+"=true")
	d.await("remade", "Ready", "Paused")
	w.Must(0, rig.Line("delete --yes remade"+rig.AtIBM))
	w.Must(0, rig.Line("apply --yes -f", w.PoolFile("remade", spec)))
	d.kubectl("annotate pool remade", v1alpha1.PausedAnnotation+"-")
	d.ready("remade", 1)

	// A manifest that was copied from another Pool brings that one's annotations along.
	own, _ := d.pool("own")
	for key, value := range own.Annotations {
		if strings.HasPrefix(key, "poolwright.dev/") {
			d.kubectl("annotate pool adopted", key+"="+value)
		}
	}

	d.kubectl("delete pool --all --timeout", patience.String())
	wantLeft(w, "adopted")
	wantLeft(w, "remade")
	for _, name := range []string{"own", "stated"} {
		if left := w.Cluster.Workers(name); len(left) > 0 {
			t.Errorf("workers %v are left", left)
		}
	}
	d.Eventually("an Event that says why a pool was left", func() bool {
		return strings.Contains(d.kubectl("get events --field-selector involvedObject.name=adopted"), "this Pool did not create it")
	})
}

func TestPoolKnowsItsOwnPoolThoughTheOperatorDiedCreatingIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	first := d.start()
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.DropReply, Route: "createWorkerPool", OnHit: func() { _ = first.Process.Kill() }})
	d.apply("web", w.Spec(1, w.Zones[0]))
	_ = first.Wait() // it is killed
	d.start()
	d.ready("web", 1)
	d.delete("web")
	if _, left := w.Cluster.Pool("web"); left {
		t.Error("the pool is left")
	}
}

func TestPoolThatSomeoneElseCreatesAfterThePlanIsNotThePoolsOwn(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	// The plan looks the flavor up once it has found no pool.
	w.Cloud.Inject(ibmcloud.Fault{Kind: ibmcloud.Delay, Route: "getFlavors", OnHit: func() {
		w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 1, Zones: w.Zones[:1]})
	}})
	d.start()
	d.apply("web", w.Spec(1, w.Zones[0]))
	d.ready("web", 1)
	d.delete("web")
	if wantLeft(w, "web"); len(w.Writes()) > 0 {
		t.Errorf("IBM got %v", w.Writes())
	}
}

func TestDeletingTheNamespaceOrTheCRDDeletesNoPool(t *testing.T) {
	t.Parallel()
	home := controlplane.Kept(t, "loses its CRD", func(context.Context, *controlplane.Plane) error { return nil })
	shop, bank := deskAt(t, home, "shop"), deskAt(t, home, "bank")
	shop.install()
	shop.run("create namespace shop")
	shop.run("create namespace bank")
	w := shop.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	bank.secret(w.Cloud.Env(), w.Plane.Kubeconfig)
	shop.start("--watch-namespaces", "bank")
	shop.apply("web", w.Spec(1, w.Zones[0]))
	bank.apply("db", w.Spec(1, w.Zones[0]))
	shop.ready("web", 1)
	bank.ready("db", 1)
	writes := len(w.Writes())

	// This cluster has no namespace controller, which would take the Secret away as well.
	shop.run("delete --wait=false namespace shop")
	shop.kubectl("delete secret", v1alpha1.DefaultSecret)
	shop.delete("web")
	wantLeft(w, "web")

	bank.run("delete crd/pools.poolwright.dev --timeout", patience.String())
	wantLeft(w, "db")
	if len(w.Writes()) != writes {
		t.Errorf("IBM got %v", w.Writes()[writes:])
	}
}

func TestLocalVolumeHoldsADeletionBackUntilThePoolLetsItGo(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	d.start()
	spec := w.Spec(1, w.Zones[0])
	spec.Rollout = &v1alpha1.RolloutPolicy{AllowPending: true}
	d.apply("db", spec)
	d.ready("db", 1)
	volume := w.BindLocal(w.Nodes("db")[0])
	d.kubectl("delete --wait=false pool db")
	d.await("db", "Stalled", "Blocked", volume, "set spec.rollout.deleteLocalVolumes")
	if node := w.Node(w.Nodes("db")[0]); node.Spec.Unschedulable {
		t.Error("the node was cordoned")
	}
	d.patch("db", `{"rollout":{"deleteLocalVolumes":true}}`)
	d.awaitGone("db")
	if left := w.Cluster.Workers("db"); len(left) > 0 {
		t.Errorf("workers %v are left", left)
	}
}
