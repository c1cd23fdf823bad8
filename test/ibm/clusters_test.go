package ibm_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/rig"
)

func TestOneFileSpansClustersThroughTheirContexts(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	second := controlplane.Shared(t)
	other, err := w.Cloud.AddCluster(t.Context(), ibmcloud.ClusterSpec{Name: "test", Provider: ibmcloud.Classic, Kube: second.Client})
	w.Check(err)
	joined := clientcmdapi.NewConfig()
	for name, plane := range map[string]*controlplane.Plane{"p": w.Plane, "t": second} {
		config, err := clientcmd.LoadFromFile(plane.Kubeconfig)
		w.Check(err)
		current := config.Contexts[config.CurrentContext]
		joined.Clusters[name], joined.AuthInfos[name] = config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
		joined.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	w.Check(clientcmd.WriteToFile(*joined, kubeconfig))
	user := &rig.Rig{T: t, Providers: w.Providers}
	apply := func(contextOfTest string) []string {
		const pool = "---\n{apiVersion: poolwright.dev/v1alpha1, kind: Pool, metadata: {name: %s-web}, " +
			"spec: {poolName: web, size: 1, context: %s, ibm: {cluster: %[1]s, flavor: %[3]s, zones: [{name: %s}]}}}\n"
		text := fmt.Sprintf(pool, "prod", "p", "bx2.4x16", "us-south-1") + fmt.Sprintf(pool, "test", contextOfTest, "b3c.4x16", "dal10")
		return rig.Line("apply -f", w.File(text), "--kubeconfig", kubeconfig)
	}
	user.Must(1, append(apply("p"), "--yes"), "not at cluster test")
	user.Must(1, apply("t"), "on clusters prod, test?")
	w.wantUntouched()
	user.Must(0, append(apply("t"), "--yes"))
	if here, there := w.Cluster.Workers("web"), other.Workers("web"); len(here) != 1 || len(there) != 1 {
		t.Errorf("the clusters have workers %v and %v", here, there)
	}
}

func TestClusterIsKnownByItsNodesWhereItHasNoClusterInfo(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	w.Check(w.Plane.Client.CoreV1().ConfigMaps("kube-system").Delete(t.Context(), "cluster-info", metav1.DeleteOptions{}))
	w.Must(0, at("describe"))
	w.Check(w.Plane.Client.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	w.Must(1, at("describe"), "points at a cluster outside IBM Cloud")
}

func TestPlanningManyPoolsTakesNoMoreCallsThanOne(t *testing.T) {
	w := start(t, ibmcloud.VPC)
	callsFor := func(pools int) int {
		var text strings.Builder
		for i := range pools {
			fmt.Fprintf(&text, "---\n{apiVersion: poolwright.dev/v1alpha1, kind: Pool, metadata: {name: p%d}, "+
				"spec: {size: 1, ibm: {cluster: prod, flavor: bx2.4x16, operatingSystem: REDHAT_9_64, zones: [{name: us-south-1}]}}}\n", i)
		}
		before := len(w.Cloud.Calls())
		w.Must(0, rig.Line("plan -f", w.File(text.String())), fmt.Sprintf("Plan: %d node", pools))
		return len(w.Cloud.Calls()) - before
	}
	if one, many := callsFor(1), callsFor(100); many != one {
		t.Errorf("one pool takes %d calls, and 100 take %d", one, many)
	}
}

// Kubernetes serves evictions as policy/v1 from 1.22 on, which is OpenShift 4.9.
func TestClusterWithoutTodaysEvictionAPIIsRefused(t *testing.T) {
	w := start(t, ibmcloud.Classic)
	_, err := w.Cloud.AddCluster(t.Context(), ibmcloud.ClusterSpec{Name: "ancient", Provider: ibmcloud.Classic, OpenShift: true, Minor: 8})
	w.Check(err)
	spec := w.Spec(2, w.Zones[0])
	spec.IBM.Cluster = "ancient"
	w.Must(1, w.on("apply --yes", "web", spec), "is at 4.8", "OpenShift 4.9")
	w.wantUntouched()
}
