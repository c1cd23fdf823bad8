package operator_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/rig"
)

func TestOnePoolHasOneKeeper(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	d.start()
	d.apply("web", w.Spec(1, w.Zones[0]))
	d.ready("web", 1)

	// The rival spells the cluster another way.
	rival := w.Spec(3, w.Zones[0])
	rival.PoolName, rival.IBM.Cluster = "web", w.Cluster.ID()
	d.apply("rival", rival)
	d.await("rival", "Stalled", "Conflict", "Pool "+d.namespace+"/web keeps pool web")
	d.delete("rival")

	writes, file := len(w.Writes()), w.PoolFile("web", w.Spec(2, w.Zones[0]))
	for _, command := range []string{"apply", "scale --size 2", "delete", "roll --include-current"} {
		w.Must(1, rig.Line(command+" --yes -f", file), "the operator keeps pool web as Pool "+d.namespace+"/web")
	}
	w.Must(0, rig.Line("plan -f", file), "the operator keeps")
	if len(w.Writes()) != writes || len(w.Cluster.Workers("web")) != 1 {
		t.Fatalf("IBM got %v", w.Writes()[writes:])
	}

	d.patch("web", `{"labels":{"team":"not a value"}}`)
	d.await("web", "Stalled", "Invalid")
	d.kubectl("annotate pool web", v1alpha1.PausedAnnotation+"=true")
	d.await("web", "Ready", "Paused")
	w.Must(0, rig.Line("apply --yes -f", file))
	d.patch("web", `{"labels":null}`)
	d.until("web", "the size that the command set", func(s v1alpha1.PoolStatus) bool { return s.Size == 2 })
	d.kubectl("annotate pool web", v1alpha1.PausedAnnotation+"-")
	d.until("web", "its own size", func(s v1alpha1.PoolStatus) bool { return s.Size == 1 && updated(s) })

	d.patch("web", `{"deletionPolicy":"Orphan"}`)
	d.delete("web")
	w.Must(0, rig.Line("apply --yes -f", file), "is ready, with 2 nodes")
	if pools := w.Cluster.Counts().Pools; pools != 1 {
		t.Errorf("%d pools were made", pools)
	}
}

func TestDeletionSparesAProtectedPoolAndOneThatWasNeverKept(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	d.start()
	mistaken := w.Spec(1, w.Zones[0])
	mistaken.IBM.Flavor = "gx3.16x80.l4"
	d.apply("default", mistaken)
	d.await("default", "Stalled", "Refused", "cannot change in place")
	d.delete("default")
	if len(w.Writes()) > 0 {
		t.Fatalf("IBM got %v", w.Writes())
	}

	protected := w.Spec(1, w.Zones[0])
	protected.DeletionProtection = true
	d.apply("db", protected)
	d.ready("db", 1)
	d.kubectl("delete --wait=false pool db")
	d.await("db", "Stalled", "Protected")
	if len(w.Cluster.Workers("db")) != 1 {
		t.Fatal("the protected pool has lost its worker")
	}
	d.patch("db", `{"deletionProtection":false}`)
	d.Eventually("the Pool's end", func() bool { _, exists := d.pool("db"); return !exists })
	if left := w.Cluster.Workers("db"); len(left) > 0 {
		t.Errorf("workers %v are left", left)
	}
}

func TestClaimOfAnEarlierPoolOfTheSameNameGivesNoRightToDelete(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	first := d.start()
	spec := w.Spec(1, w.Zones[0])
	d.apply("web", spec)
	d.ready("web", 1)
	d.Check(first.Process.Kill())
	d.kubectl("patch pool web --type merge -p", `{"metadata":{"finalizers":null}}`)
	d.delete("web")

	d.start()
	spec.IBM.Flavor = "gx3.16x80.l4"
	d.apply("web", spec)
	d.await("web", "Stalled", "Refused")
	d.delete("web")
	if len(w.Cluster.Workers("web")) != 1 {
		t.Error("the pool has lost its worker")
	}
}

func TestDeletedPoolIsLeftToThePoolThatReplacesIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	d.start()
	spec := w.Spec(1, w.Zones[0])
	d.apply("web", spec)
	d.ready("web", 1)
	w.Cluster.SetQuirks(ibmcloud.Quirks{ZoneMessage: "out of capacity"})
	spec.Replaces = "web"
	d.apply("web-2", spec)
	d.delete("web")
	w.Eventually("the new pool", func() bool { _, exists := w.Cluster.Pool("web-2"); return exists })
	if len(w.Cluster.Workers("web")) != 1 {
		t.Fatal("the old pool went before the new one was usable")
	}
	w.Cluster.SetQuirks(ibmcloud.Quirks{})
	d.ready("web-2", 1)
	if left := w.Cluster.Workers("web"); len(left) > 0 {
		t.Errorf("workers %v are left", left)
	}
}

func TestCredentialsComeOnlyFromThePoolsOwnSecretAndCanBeRotated(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	d.kubectl("delete secret poolwright")
	// The operator's own key would work, but this namespace is not trusted with it.
	d.env = append(d.env, w.Cloud.Env()...)
	operator := d.start()
	d.apply("web", w.Spec(1, w.Zones[0]))
	d.await("web", "Synced", "NoCredentials", "there is no Secret "+d.namespace+"/poolwright")
	endpoints := slices.DeleteFunc(w.Cloud.Env(), func(variable string) bool { return strings.HasPrefix(variable, "IBMCLOUD_API_KEY") })
	d.secret(endpoints, w.Plane.Kubeconfig)
	d.await("web", "Synced", "Error", "there is no IBM Cloud API key")
	if calls := w.Cloud.Calls(); len(calls) > 0 {
		t.Fatalf("IBM got %v", calls)
	}
	d.secret(w.Cloud.Env(), "")
	d.await("web", "Synced", "NoCredentials", "has no key kubeconfig")

	ran := filepath.Join(t.TempDir(), "ran")
	config, err := clientcmd.LoadFromFile(w.Plane.Kubeconfig)
	d.Check(err)
	config.AuthInfos["sandbox"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "/bin/touch", Args: []string{ran}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	withProgram := d.File("")
	d.Check(clientcmd.WriteToFile(*config, withProgram))
	d.secret(w.Cloud.Env(), withProgram)
	d.await("web", "Synced", "NoCredentials", "would run a command or read a file")
	if _, err := os.Stat(ran); err == nil {
		t.Error("the kubeconfig's program ran")
	}

	d.secret(append(endpoints, "IBMCLOUD_API_KEY=revoked-key"), w.Plane.Kubeconfig)
	d.await("web", "Synced", "Error", "refused the API key", "Secret "+d.namespace+"/poolwright")
	if metrics := d.get(operator.metrics, "/metrics"); strings.Contains(metrics, `errors_total{provider="ibm"} 0`) || !strings.Contains(metrics, `errors_total{provider="ionos"} 0`) {
		t.Error("the errors are not counted by provider")
	}
	d.secret(append(endpoints, "IBMCLOUD_API_KEY="+w.Cloud.APIKey()+"\n"), w.Plane.Kubeconfig)
	d.ready("web", 1)
	if strings.Contains(operator.said()+d.kubectl("get events,pools -o yaml"), "revoked-key") {
		t.Error("the key was shown")
	}
}

func TestWhatNeedsTheUsersMachineOrBreaksAFilesRuleIsRefused(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start()
	spec := v1alpha1.PoolSpec{Size: new(int32(1)), IBM: &v1alpha1.IBMPool{Cluster: "prod", Flavor: "bx2.4x16", Zones: []v1alpha1.IBMZone{{Name: "us-south-1"}}}}
	spec.Rollout = &v1alpha1.RolloutPolicy{AfterUpdate: []v1alpha1.Hook{{Exec: "true"}}}
	d.apply("hooked", spec)
	spec.Rollout, spec.Labels = nil, map[string]string{"team": "not a value"}
	d.apply("mislabelled", spec)
	d.kubectl("apply -f", examples+"hosts.yaml")
	d.await("rack-7", "Stalled", "Unsupported", "spec.hosts needs files")
	d.await("hooked", "Stalled", "Unsupported", "exec hook")
	d.await("mislabelled", "Stalled", "Invalid", "spec.labels")
	spec.IBM.SizePerZone = spec.Size
	d.refused("keep one of the two", "apply -f", d.PoolFile("twice", spec))
	d.delete("hooked")
}

func TestDeletionRunsNoExecHook(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	// A command needs somewhere to keep its output.
	d.env = append(d.env, "HOME="+t.TempDir())
	d.start()
	d.apply("web", w.Spec(1, w.Zones[0]))
	d.ready("web", 1)
	ran := filepath.Join(t.TempDir(), "ran")
	d.patch("web", `{"rollout":{"beforeDrain":[{"exec":": >`+ran+`"}]}}`)
	d.kubectl("delete --wait=false pool web")
	d.await("web", "Stalled", "Unsupported", "exec hook")
	d.patch("web", `{"rollout":null}`)
	d.Eventually("the Pool's end", func() bool { _, exists := d.pool("web"); return !exists })
	if _, err := os.Stat(ran); err == nil {
		t.Error("the hook ran")
	}
}

func TestStoredPoolOpensAndHeedsAnotherOperatorsStoredClaim(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	w := d.ibm(ibmcloud.VPC, ibmcloud.Delays{})
	stored, err := os.ReadFile("testdata/claim-1.yaml")
	d.Check(err)
	d.run("--kubeconfig "+w.Plane.Kubeconfig+" create -f", d.File(strings.ReplaceAll(string(stored), "CLUSTER", w.Cluster.ID())))
	w.Must(0, rig.Line("plan --detailed-exitcode -f testdata/pool-v1alpha1.yaml"))
	d.start()
	d.kubectl("apply -f testdata/pool-v1alpha1.yaml")
	stall := meta.FindStatusCondition(d.await("default", "Stalled", "Conflict", "Pool platform/general", "another cluster").Conditions, "Stalled")
	_, remedy, _ := strings.Cut(stall.Message, "kubectl ")
	d.run("--kubeconfig " + w.Plane.Kubeconfig + " " + remedy)
	d.ready("default", 2)
	if len(w.Writes()) > 0 {
		t.Errorf("IBM got %v", w.Writes())
	}
}
