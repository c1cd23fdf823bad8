// Package hosts_test runs the commands against stand-in hosts, on real control planes.
package hosts_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

const controlPlane = "node-role.kubernetes.io/control-plane"

type world struct{ *rig.Hosts }

// begin lists the founders and then more, and starts the hosts that are to join.
func begin(t *testing.T, more string, hosts ...string) world {
	t.Parallel()
	w := world{rig.NewHosts(t, controlplane.Private(t), hosts...)}
	w.List(rig.Founders + more)
	return w
}

func (w world) scaleup(code int, texts ...string) rig.Result {
	w.T.Helper()
	return w.Must(code, w.Command("scaleup --yes"), texts...)
}

func (w world) edit(host string, edit func(*simhost.State)) { w.Site.Host(host).Edit(edit) }
func (w world) state(host string) simhost.State             { return w.Site.Host(host).State() }

func (w world) want(what string, want, got any) {
	w.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (w world) wantNodes(want string) {
	w.T.Helper()
	list, err := w.Plane.Client.CoreV1().Nodes().List(w.T.Context(), metav1.ListOptions{})
	w.Check(err)
	var names []string
	for _, node := range list.Items {
		names = append(names, node.Name)
	}
	w.want("the nodes", want, strings.Join(names, " "))
}

func (w world) wantMembers(want string) {
	w.T.Helper()
	var names []string
	for _, member := range w.Site.Members() {
		names = append(names, member.Name)
	}
	w.want("etcd's members", want, strings.Join(names, " "))
}

// touched names the hosts that were sent a command or a script which holds a text.
func (w world) touched(text string) string {
	var names []string
	for _, call := range w.Site.Calls() {
		if strings.Contains(call.Command+call.Input, text) {
			names = append(names, call.Host)
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
}

// wantUnchanged checks that nothing but probes ran, and that the inventory is as begin wrote it.
func (w world) wantUnchanged(more string) {
	w.T.Helper()
	w.want("the hosts that were changed", "", w.touched("flock"))
	w.want("the inventory", rig.Founders+more, w.Listed())
	w.want("the secrets", []string(nil), w.Secrets())
}

func taintsOf(node *corev1.Node) string {
	var taints []string
	for _, taint := range node.Spec.Taints {
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			taints = append(taints, taint.ToString())
		}
	}
	return strings.Join(taints, " ")
}

// addMasters joins hosts to the control plane.
func (w world) addMasters(names ...string) {
	w.T.Helper()
	w.List(w.Listed() + "[new_masters]\n" + strings.Join(names, "\n") + "\n")
	w.scaleup(0)
}

// configure adds lines to the ClusterConfiguration that kubeadm has stored.
func (w world) configure(lines string) {
	w.T.Helper()
	stored := w.Plane.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	config, err := stored.Get(w.T.Context(), "kubeadm-config", metav1.GetOptions{})
	w.Check(err)
	config.Data["ClusterConfiguration"] += lines
	_, err = stored.Update(w.T.Context(), config, metav1.UpdateOptions{})
	w.Check(err)
}
