package hosts

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"poolwright.dev/poolwright/internal/kubeadm"
)

// mostKubeletLag is how many minor versions a kubelet may be behind the API server.
const mostKubeletLag = 3

func (j *kubeadmJoin) checkHost(ctx context.Context, a *Addition) {
	if err := j.meet(ctx, a); err != nil {
		a.check(err)
		return
	}
	k := j.Cluster.kubeadm
	j.checkBasics(a)
	j.checkLeftovers(a)
	if a.Stage == Registered {
		return
	}
	if a.facts.swaps && (k.Kubelet.FailSwapOn == nil || *k.Kubelet.FailSwapOn) {
		a.fail("swap is on, and the cluster's kubelets refuse that; run swapoff -a, and take it out of /etc/fstab")
	}
	if !a.facts.forwards {
		a.fail("IP forwarding is off; set net.ipv4.ip_forward=1 with sysctl")
	}
	checkRuntime(a)
	checkSkew(a, j.Cluster.kubernetes, k.Settings.KubernetesVersion)
	j.checkRoute(ctx, a, k.Endpoint, k.CAPEM)
}

// checkLeftovers tells a join of this cluster that did not end from the files of another cluster.
func (j *kubeadmJoin) checkLeftovers(a *Addition) {
	k, f, node := j.Cluster.kubeadm, a.facts, j.Cluster.node(a.Node)
	hasControlPlane := f.hasControlPlane()
	switch {
	case f.authority != "" && !k.Owns(f.authority):
		a.fail("it holds the CA of another cluster; if it has left that one, run kubeadm reset on it")
	// A Node without our taint was joined by hand since, and may hold pods.
	case k.Owns(f.joining) && (a.Stage != Registered || isJoining(node)):
		a.Stage = HalfJoined
	case a.Stage == Registered && len(f.leftovers) == 0:
		// The host was reset, and its Node left behind.
		a.Stage = HalfJoined
	case a.Stage == Registered && a.ControlPlane && !isControlPlane(node) && !hasControlPlane:
		a.fail("it is a worker already; take it out with hosts remove before it joins the control plane")
	case a.Stage == Registered && (!a.ControlPlane || isControlPlane(node)):
	case f.authority != "" && hasControlPlane && !a.ControlPlane:
		a.fail("it has been a control-plane host of this cluster; take it out with hosts remove first")
	case f.authority != "" && slices.ContainsFunc(j.Cluster.nodes, f.hasMachineIDOf) && node == nil:
		// checkUnique names the Node that it has under another name.
	case f.authority != "":
		a.Stage = HalfJoined
	case len(f.leftovers) > 0:
		a.fail("it has leftovers of an earlier cluster (%s); run kubeadm reset on it", strings.Join(f.leftovers, ", "))
	}
}

func checkRuntime(a *Addition) {
	switch sockets := a.facts.sockets; {
	case a.socket != "":
	case len(sockets) == 0:
		a.fail("no container runtime is listening; start containerd or CRI-O, or name its socket in cri_socket")
	case len(sockets) > 1:
		a.fail("it runs several container runtimes (%s); choose one with cri_socket", strings.Join(sockets, ", "))
	default:
		a.socket = "unix://" + sockets[0]
	}
}

func checkSkew(a *Addition, server *version.Version, installedWith string) {
	switch kubelet, err := version.ParseGeneric(a.facts.kubelet); {
	case err != nil:
		a.fail("it has no kubelet; install version %d.%d", server.Major(), server.Minor())
	case kubelet.Minor() > server.Minor() || kubelet.Minor()+mostKubeletLag < server.Minor():
		a.fail("its kubelet %s cannot serve API server %s; install version %d.%d", kubelet, server, server.Major(), server.Minor())
	}
	wanted, err := version.ParseGeneric(installedWith)
	if err != nil {
		wanted = server
	}
	switch kubeadm, err := version.ParseGeneric(a.facts.kubeadm); {
	case err != nil:
		a.fail("it has no kubeadm; install version %d.%d", wanted.Major(), wanted.Minor())
	case kubeadm.Minor() != wanted.Minor():
		a.fail("its kubeadm is %s, and the cluster's is %s; install version %d.%d", kubeadm, wanted, wanted.Major(), wanted.Minor())
	}
}

// checkCluster matters only for new control-plane hosts. No established host is touched for workers.
func (j *kubeadmJoin) checkCluster(ctx context.Context) {
	k := j.Cluster.kubeadm
	joining := only(j.Additions, func(a *Addition) bool { return a.ControlPlane && a.Stage != Registered })
	if len(joining) == 0 {
		return
	}
	if k.Settings.ControlPlaneEndpoint == "" {
		j.fail("cluster %s has no controlPlaneEndpoint, so it can have only one control-plane host; give it a stable address in ConfigMap kubeadm-config and in the API's certificate", j.Cluster.Name)
	}
	var err error
	if j.master, err = j.roster.openMaster(ctx, j.Cluster, j.dialer, hostNames(joining)...); err != nil {
		j.check(err)
		return
	}
	if !k.Stacked() {
		return
	}
	members, err := j.master.Members(ctx)
	if err != nil {
		j.check(err)
		return
	}
	for _, a := range joining {
		var own kubeadm.Members
		if own, members = members.Split(a.names()); len(own) == 0 {
			continue
		}
		if own[0].Healthy && a.Stage == Fresh {
			a.fail("a healthy etcd member has its name or address already; rename this host, or remove that one")
		} else {
			a.warn("etcd still lists a member for it, which is removed first")
		}
	}
	if ailing := members.Ailing(); ailing != "" {
		j.fail("etcd is not healthy on %s, and another member could cost it its quorum; mend that host, or take it out with hosts remove", ailing)
	}
	if _, voters := members.Votes(); (voters+len(joining))%2 == 0 {
		j.warn("etcd will have %d members, which survive no more failures than %d; an odd number is better", voters+len(joining), voters+len(joining)-1)
	}
}
