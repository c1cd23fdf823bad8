package hosts_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/test/rig"
)

func TestOtherReleasesAreRefusedBeforeAnyChange(t *testing.T) {
	const more = "[new_nodes]\nw1\n"
	w := begin(t, more, "w1")
	for _, version := range []string{"v1.23.17", "v1.38.0"} {
		w.poseAsVersion(version, 0)
		w.scaleup(1, "works with kubeadm 1.24 to 1.37")
		w.Must(1, w.Command("remove n1 --yes"), "works with kubeadm 1.24 to 1.37")
	}
	w.poseAsVersion("v1.21.14", 0)
	w.Must(1, rig.Line("roll --yes -f", w.PoolFile("nodes", w.Group("nodes"))), "needs Kubernetes 1.22")
	w.poseAsOKD("3.4")
	w.scaleup(1, "works with OKD 3.5")
	w.poseAsOKD("4.5")
	w.scaleup(1, "from OKD 4.6")
	w.wantUnchanged(more)
}

func TestK3sIsListedAndRolledButNotJoined(t *testing.T) {
	w := begin(t, "", "m2", "w1")
	w.Check(w.Site.Host("m2").Join(t.Context(), machine.Spec{}, true))
	w.Check(w.Plane.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(t.Context(), "kubeadm-config", metav1.DeleteOptions{}))
	w.poseAsVersion("v1.34.3+k3s1", 0)
	w.List("[server]\nm1\nm2\n[agent]\nn1\n[new_nodes]\nw1\n")
	w.scaleup(1, "runs k3s, whose hosts cannot be joined or removed from here")
	w.Must(1, w.Command("remove n1 --yes"), "runs k3s, whose hosts cannot be joined or removed from here")
	w.want("n1's cordon", false, w.Node("n1").Spec.Unschedulable)

	servers, agents := w.PoolFile("servers", w.Group("server")), w.PoolFile("agents", w.Group("agent"))
	w.Must(0, rig.Line("apply --yes -f", servers))
	w.Must(1, rig.Line("roll --yes -f", servers), "etcd cannot be checked")
	w.Must(0, rig.Line("apply --yes -f", agents))
	w.Must(0, rig.Line("roll --yes -f", agents))
	w.want("the hosts that were updated", "n1", w.touched("apt-get"))
}
