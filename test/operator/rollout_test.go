package operator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/test/rig"
)

func (d *desk) rolloutFile(name, spec string) string {
	return d.File("{apiVersion: poolwright.dev/v1alpha1, kind: Rollout, metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

// awaitRun waits until a Rollout's Ready condition has a reason, and its status holds some texts.
func (d *desk) awaitRun(name, reason string, texts ...string) v1alpha1.RolloutStatus {
	d.T.Helper()
	var r v1alpha1.Rollout
	err := wait.PollUntilContextTimeout(d.T.Context(), 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		body, err := d.home.Client.Discovery().RESTClient().Get().SetHeader("Accept", "application/json").
			AbsPath("apis", v1alpha1.APIVersion, "namespaces", d.namespace, "rollouts", name).DoRaw(ctx)
		r = v1alpha1.Rollout{}
		d.Check(err)
		d.Check(json.Unmarshal(body, &r))
		c := meta.FindStatusCondition(r.Status.Conditions, "Ready")
		return r.Status.ObservedGeneration == r.Generation && c != nil && c.Reason == reason &&
			!slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(fmt.Sprintf("%+v", r.Status), text) }), nil
	})
	if err != nil {
		d.T.Fatalf("the Rollout %s never showed %s %q:\n%+v", name, reason, texts, r.Status)
	}
	return r.Status
}

// outdatedPool gives a cluster of its own a Pool, under a Secret and a context of the same name.
func (d *desk) outdatedPool(name string, plane *controlplane.Plane) *rig.IBM {
	w := rig.NewIBM(d.T.(*testing.T), plane, ibmcloud.Classic, ibmcloud.Config{Delays: ibmcloud.Delays{Reload: time.Second}})
	w.Seed(ibmcloud.PoolSpec{Name: name, SizePerZone: 2, Zones: w.Zones[:1], Outdated: true})
	config, err := clientcmd.LoadFromFile(plane.Kubeconfig)
	d.Check(err)
	config.Contexts = map[string]*clientcmdapi.Context{name: config.Contexts[config.CurrentContext]}
	config.CurrentContext = name
	file := d.File("")
	d.Check(clientcmd.WriteToFile(*config, file))
	d.kubectl("create secret generic " + name + " --from-file kubeconfig=" + file + " --from-literal " + strings.Join(w.Cloud.Env(), " --from-literal "))
	d.kubectl("create role " + name + " --verb get --resource secrets --resource-name " + name)
	d.kubectl("create rolebinding " + name + " --role " + name + " --serviceaccount " + system + ":poolwright")
	spec := w.Spec(2, w.Zones[0])
	spec.Context, spec.SecretName = name, name
	d.apply(name, spec)
	return w
}

func TestRolloutGoesInWavesThoughItsOperatorIsKilledAtEveryStage(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	second, err := controlplane.Start(t.Context(), controlplane.Options{})
	d.Check(err)
	t.Cleanup(second.Stop)
	staging, production := d.outdatedPool("staging", controlplane.Private(t)), d.outdatedPool("production", second)
	operator := d.start()
	// Each successor is a new process with no files. The dead one's Leases would only delay it.
	failOver := func() {
		d.Check(operator.Process.Kill())
		_, _ = operator.Process.Wait()
		for _, w := range []*rig.IBM{staging, production} {
			_ = w.Plane.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(t.Context(), "poolwright", metav1.DeleteOptions{})
		}
		operator = d.start()
	}
	updating := func(w *rig.IBM, count int) {
		d.Eventually(fmt.Sprint("update ", count), func() bool { return w.Cluster.Counts().Updates >= count })
	}
	d.ready("staging", 2)
	d.ready("production", 2)
	const soak = 6 * time.Second
	d.kubectl("apply -f", d.rolloutFile("patch", `pools: [staging, production], waves: [
		{name: first, clusters: [staging], soak: `+soak.String()+`}, {name: second, clusters: [production], approval: true, soak: 3s}]`))
	updating(staging, 1)
	failOver()
	updating(staging, 2)
	lastUpdate := time.Now()
	failOver()
	d.awaitRun("patch", "Rolling", "the soak of wave first")
	failOver()
	d.awaitRun("patch", "AwaitingApproval", v1alpha1.WaveApprovalAnnotation+"=second/1")
	if since := time.Since(lastUpdate); since < soak {
		t.Errorf("the soak was over %s after the last update began", since)
	}
	d.measures(operator, `poolwright_rollout_condition{reason="AwaitingApproval",rollout="patch",rollout_namespace="`+d.namespace+`",type="Stalled"} 1`)
	d.kubectl("annotate rollout patch", v1alpha1.WaveApprovalAnnotation+"=second/7")
	failOver()
	passes(staging, 4)
	if writes := production.Writes(); len(writes) > 0 {
		t.Fatalf("before its approval, production got %v", writes)
	}
	d.kubectl("annotate --overwrite rollout patch", v1alpha1.WaveApprovalAnnotation+"=second/1")
	updating(production, 1)
	failOver()
	d.awaitRun("patch", "Rolling", "the soak of wave second")
	failOver()
	if status := d.awaitRun("patch", "Finished"); status.Run != 1 || status.Nodes != 4 || status.Done != 4 || status.Finished == nil {
		t.Errorf("the status is %+v", status)
	}
	failOver()
	passes(staging, 4)
	if got := fmt.Sprint(staging.Cluster.Counts().Updates, production.Cluster.Counts().Updates, d.awaitRun("patch", "Finished").Run); got != "2 2 1" {
		t.Errorf("the clusters' updates and the run are %s, want 2 2 1", got)
	}
	if events := d.kubectl("get events --field-selector involvedObject.kind=Rollout"); !strings.Contains(events, "needs an approval") {
		t.Errorf("the Events are:\n%s", events)
	}
}

func TestFailedRunWaitsForAPersonAndADeletedRolloutEndsIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.outdatedPool("web", controlplane.Private(t))
	w.Cluster.SetQuirks(ibmcloud.Quirks{FailReloads: 2})
	d.start()
	d.ready("web", 2)
	d.kubectl("apply -f", d.rolloutFile("patch", `pools: [web], schedule: {cron: "0 0 29 2 *"}`))
	if status := d.awaitRun("patch", "Scheduled", "29 Feb"); status.NextRun.UTC().Day() != 29 || len(w.Writes()) > 0 {
		t.Fatalf("ahead of its time IBM got %v, and the status is %+v", w.Writes(), status)
	}
	d.kubectl("apply -f", d.rolloutFile("patch", "pools: [web]"))
	d.awaitRun("patch", "Halted", "rollout resume "+d.namespace+"/patch")
	passes(w, 4)
	if updates := w.Cluster.Counts().Updates; updates != 1 {
		t.Fatalf("IBM was asked for %d updates, though the first failed", updates)
	}
	w.Must(1, rig.Line("rollout abort -f", d.rolloutFile("patch", "update: {reboot: Always}")), "give the file that metadata.namespace")
	w.Must(0, rig.Line("rollout resume "+d.namespace+"/patch"))
	d.Eventually("a second try", func() bool { return w.Cluster.Counts().Updates == 2 })
	d.awaitRun("patch", "Halted")
	d.kubectl("delete rollout patch")
	d.Eventually("the run's end", func() bool { return strings.Count(w.Must(0, rig.Line("rollout list")).Out, "aborted") == 2 })
}

func TestOperatorRunsOnNodesOnlyIfItAndTheNamespaceMay(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.refused("it does nothing", "apply -f", d.rolloutFile("idle", "update: {}"))
	for _, example := range []string{"monthly-patch.yaml", "nightly-reboot.yaml"} {
		d.run("apply --dry-run=server -f", examples+example)
	}
	d.secret([]string{"IBMCLOUD_API_KEY=hunter2"}, d.home.Kubeconfig)
	d.kubectl("apply -f", d.rolloutFile("reboot", "update: {reboot: Always}"))
	d.kubectl("apply -f", d.rolloutFile("shell", "selector: a, update: {exec: reboot}"))
	d.kubectl("apply -f", d.rolloutFile("leak", "update: {reboot: Always}, policy: {notify: [{urlFrom: IBMCLOUD_API_KEY}]}"))
	for _, c := range []struct{ flags, name, reason, text string }{
		{"--run-on-nodes", "reboot", "Refused", "is not trusted"},
		{"--trusted-namespaces " + d.namespace, "reboot", "Refused", "runOnNodes"},
		{"--run-on-nodes --trusted-namespaces " + d.namespace, "leak", "Invalid", "only its own server may get"},
	} {
		operator := d.start(strings.Fields(c.flags)...)
		d.awaitRun(c.name, c.reason, c.text)
		d.awaitRun("shell", "Unsupported", "needs your shell")
		if d.Check(operator.Process.Signal(os.Interrupt)); operator.Wait() != nil {
			t.Error("told to stop, it failed")
		}
		if strings.Contains(c.flags, "--trusted") {
			d.kubectl("delete --ignore-not-found rollout reboot")
		}
	}
}

func TestNewRevisionRollsEveryNodeOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	w.Seed(ibmcloud.PoolSpec{Name: "web", SizePerZone: 2, Zones: w.Zones[:1]})
	d.start()
	spec := w.Spec(2, w.Zones[0])
	spec.Rollout = &v1alpha1.RolloutPolicy{Revision: "1"}
	d.apply("web", spec)
	d.ready("web", 2)
	if passes(w, 2); w.Cluster.Counts().Replaces > 0 {
		t.Fatal("a Pool's first revision has rolled its nodes")
	}
	d.patch("web", `{"rollout":{"revision":"2"}}`)
	d.Eventually("both replacements", func() bool { return w.Cluster.Counts().Replaces == 2 })
	d.ready("web", 2)
	if passes(w, 3); w.Cluster.Counts().Replaces != 2 {
		t.Errorf("IBM counts %+v", w.Cluster.Counts())
	}
}

func TestPoolsFailedUpdateIsUndoneAndNotAppliedAgain(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := rig.NewHyperShift(t, controlplane.Private(t), rig.HyperShiftConfig{})
	d.Check(w.Cluster.AddPool(t.Context(), "web", 2, false))
	d.secret(w.EC2.Env(), w.Kubeconfig)
	before, _ := w.Cluster.Machines("web")
	d.start()
	spec := w.Spec(2)
	spec.HyperShift.InstanceType = "m5.xlarge"
	spec.Rollout = &v1alpha1.RolloutPolicy{OnFailure: v1alpha1.FailureUndo, Canary: &v1alpha1.Canary{Nodes: 1, Soak: metav1.Duration{Duration: time.Hour}}}
	d.apply("web", spec)
	d.until("web", "the soak", func(s v1alpha1.PoolStatus) bool { return strings.Contains(s.Waiting, "soak") })
	d.Check(machine.PowerOff(t.Context(), w.Plane.Client, w.Nodes("web")[1]))
	d.await("web", "Stalled", "Undone", "nothing is applied until the spec changes")
	calls := len(w.Gate.Calls())
	d.Eventually("further passes", func() bool { return len(w.Gate.Calls()) > calls+30 })
	after, _ := w.Cluster.Machines("web")
	if len(after) != 2 || after[0].InstanceType != before[0].InstanceType || after[1].InstanceType != before[0].InstanceType || w.Cluster.Counts().Created != 4 {
		t.Errorf("%d machines were made in all, and these are left: %+v", w.Cluster.Counts().Created, after)
	}
}
