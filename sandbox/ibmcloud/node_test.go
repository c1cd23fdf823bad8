package ibmcloud_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

func getNode(t *testing.T, plane *controlplane.Plane, name string) *corev1.Node {
	t.Helper()
	node, err := plane.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return node
}

func tainted(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func TestSuccessorInheritsThePoolsMarksButNotTheNodes(t *testing.T) {
	plane := controlplane.Shared(t)
	s := newSession(t, ibmcloud.Config{}, ibmcloud.ClusterSpec{Provider: ibmcloud.VPC, Kube: plane.Client})
	s.create("gpu", "gx3.16x80.l4", 1, 201)
	s.addZone("gpu", "us-south-1", 201)
	old := s.settled("gpu", 1)[0]
	_, err := plane.Client.CoreV1().Nodes().Patch(t.Context(), old.Node, types.MergePatchType, []byte(`{"metadata":{"labels":{"own":"x"}}}`), metav1.PatchOptions{})
	must(t, err)

	s.expect("POST /v2/setWorkerPoolLabels", `{"cluster":"c","workerpool":"gpu","labels":{"first":"x"}}`, 202)
	s.expect("POST /v2/setWorkerPoolLabels", `{"cluster":"c","workerpool":"gpu","labels":{"second":"x"}}`, 202)
	s.expect("POST /v2/setWorkerPoolTaints", `{"cluster":"c","workerpool":"gpu","taints":{"gpu":"l4:NoSchedule"}}`, 202)
	eventually(t, "the pool's marks on the Node, beside its own", func() bool {
		node := getNode(t, plane, old.Node)
		return tainted(node, "gpu") && node.Labels["first"] == "" && node.Labels["second"] == "x" && node.Labels["own"] == "x"
	})

	s.cluster.SetQuirks(ibmcloud.Quirks{WithholdGPUs: true})
	s.expect("POST /v2/vpc/replaceWorker", fmt.Sprintf(`{"cluster":"c","workerID":%q}`, old.ID), 204)
	successor := s.settled("gpu", 1)[0]
	node := getNode(t, plane, successor.Node)
	if successor.Node == old.Node || successor.ID == old.ID || !strings.HasSuffix(node.Spec.ProviderID, "///"+s.cluster.ID()+"/"+successor.ID) {
		t.Errorf("the successor of %v is %v, with provider id %s", old, successor, node.Spec.ProviderID)
	}
	if !tainted(node, "gpu") || node.Labels["second"] != "x" || node.Labels["own"] != "" {
		t.Errorf("the successor has labels %v and taints %v", node.Labels, node.Spec.Taints)
	}
	if _, has := node.Status.Allocatable["nvidia.com/gpu"]; has {
		t.Error("the GPU is allocatable without its driver")
	}
	s.cluster.SetQuirks(ibmcloud.Quirks{})
	eventually(t, "the GPU", func() bool {
		return getNode(t, plane, successor.Node).Status.Allocatable.Name("nvidia.com/gpu", "").Value() == 1
	})
}

func TestUpdateRebootsTheSameNodeAndNotesWhatRanOnIt(t *testing.T) {
	plane := controlplane.Shared(t)
	s := newSession(t, ibmcloud.Config{}, ibmcloud.ClusterSpec{Provider: ibmcloud.Classic, Kube: plane.Client})
	s.cluster.SetQuirks(ibmcloud.Quirks{DuplicateNodes: true})
	worker := s.cluster.Workers("default")[0]
	before := getNode(t, plane, worker.Node)
	_, err := plane.Client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "left"},
		Spec:       corev1.PodSpec{NodeName: worker.Node, Containers: []corev1.Container{{Name: "c", Image: "none"}}},
	}, metav1.CreateOptions{})
	must(t, err)

	s.expect("PUT /v1/clusters/c/workers/"+worker.ID, `{"action":"update"}`, 204)
	eventually(t, "the update", func() bool { return !s.cluster.Workers("default")[0].Outdated })
	after := getNode(t, plane, worker.Node)
	if after.UID != before.UID || after.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID || after.Status.NodeInfo.KubeletVersion != "v1.36.5+IKS" {
		t.Errorf("the Node went from %+v to %+v", before.Status.NodeInfo, after.Status.NodeInfo)
	}
	if got := s.cluster.Undrained(); !slices.Equal(got, []string{"default/left"}) {
		t.Errorf("undrained = %v, want default/left", got)
	}
	if duplicate := getNode(t, plane, "169"+strings.TrimPrefix(worker.Node, "10")); duplicate.Spec.ProviderID != after.Spec.ProviderID {
		t.Errorf("the duplicate has provider id %s", duplicate.Spec.ProviderID)
	}
}
