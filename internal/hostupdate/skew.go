package hostupdate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/view"
)

// maxKubeletLag is how many minor versions a kubelet may trail its API server.
const maxKubeletLag = 3

var exactVersion = regexp.MustCompile(`^v?(1\.(?:0|[1-9][0-9]{0,2})\.(?:0|[1-9][0-9]{0,2}))$`)

// ParseVersion returns a version of Kubernetes in the form that a HostUpdate holds.
func ParseVersion(text string) (string, error) {
	match := exactVersion.FindStringSubmatch(text)
	if match == nil {
		return "", errors.New("name an exact version, such as 1.34.3")
	}
	if minor := version.MustParseGeneric(match[1]).Minor(); minor <= kubeadm.FirstMinor || minor > kubeadm.LastMinor {
		return "", fmt.Errorf("this program knows the upgrades to 1.%d up to 1.%d", kubeadm.FirstMinor+1, kubeadm.LastMinor)
	}
	return match[1], nil
}

// nodeVersions is what one node runs.
type nodeVersions struct {
	name    string
	kubelet *version.Version
	// apiServer is nil on a worker.
	apiServer *version.Version
	chosen    bool
}

func (n nodeVersions) isAt(target *version.Version) bool {
	return n.kubelet.EqualTo(target) && (n.apiServer == nil || n.apiServer.EqualTo(target))
}

// apiServers returns the version in each node's static pod.
func (u *Updater) apiServers(ctx context.Context) (map[string]*version.Version, error) {
	pods, err := u.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=kube-apiserver"})
	if err != nil {
		return nil, fmt.Errorf("listing the API servers: %w", err)
	}
	versions := map[string]*version.Version{}
	for i := range pods.Items {
		spec := &pods.Items[i].Spec
		image, _, _ := strings.Cut(spec.Containers[0].Image, "@")
		if parsed, err := version.ParseGeneric(image[strings.LastIndexByte(image, ':')+1:]); err == nil {
			versions[spec.NodeName] = parsed
		}
	}
	return versions, nil
}

func versionsOf(node *corev1.Node, apiServers map[string]*version.Version) (n nodeVersions, err error) {
	n.name, n.apiServer = node.Name, apiServers[node.Name]
	if n.kubelet, err = version.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err != nil {
		return n, fmt.Errorf("node %s does not say its kubelet's version; bring it back, or delete its Node", node.Name)
	}
	if n.apiServer == nil && view.NodeOf(node).ControlPlane {
		return n, fmt.Errorf("control-plane node %s shows no kube-apiserver pod with a version; bring that back first", node.Name)
	}
	return n, nil
}

func (u *Updater) validateUpgrade(ctx context.Context, nodes []corev1.Node, chosen map[string]bool) error {
	k, err := u.readKubeadm(ctx)
	if err != nil {
		return err
	}
	if k == nil {
		return errors.New("--kubernetes upgrades clusters that kubeadm made, and this one has no ConfigMap kubeadm-config; use its own installer, through --run or --exec")
	}
	apiServers, err := u.apiServers(ctx)
	if err != nil {
		return err
	}
	all := make([]nodeVersions, len(nodes))
	for i := range nodes {
		if _, managed := nodes[i].Annotations["cluster.x-k8s.io/machine"]; managed && chosen[nodes[i].Name] {
			return fmt.Errorf("node %s belongs to Cluster API, which would not know of the upgrade; raise the version in its control plane and its MachineDeployments", nodes[i].Name)
		}
		if all[i], err = versionsOf(&nodes[i], apiServers); err != nil {
			return err
		}
		all[i].chosen = chosen[nodes[i].Name]
	}
	return checkSkew(all, version.MustParseGeneric(u.operation.Host.Kubernetes))
}

// checkSkew refuses an upgrade of the chosen nodes that would break Kubernetes' version skew policy at any moment.
func checkSkew(nodes []nodeVersions, target *version.Version) error {
	if !slices.ContainsFunc(nodes, func(n nodeVersions) bool { return n.apiServer != nil }) {
		return errors.New("no node runs the control plane, so its version is unknown; upgrade a hosted control plane and its nodes through their provider")
	}
	workers := slices.ContainsFunc(nodes, func(n nodeVersions) bool { return n.chosen && n.apiServer == nil && !n.isAt(target) })
	moves := slices.ContainsFunc(nodes, func(n nodeVersions) bool { return n.chosen && !n.isAt(target) })
	for _, n := range nodes {
		switch server := n.apiServer; {
		case n.chosen && (n.kubelet.GreaterThan(target) || server != nil && server.GreaterThan(target)):
			return fmt.Errorf("node %s runs a later version than %s, and nothing undoes an upgrade; name that version or a later one", n.name, target)
		case !moves:
		case n.kubelet.Minor()+maxKubeletLag < target.Minor() && (!n.chosen || slices.ContainsFunc(nodes, func(o nodeVersions) bool { return o.apiServer != nil && o.apiServer.Minor() < target.Minor() })):
			return fmt.Errorf("the kubelet of node %s runs %s, and may trail the control plane by %d minor versions; first upgrade that node to the control plane's version", n.name, n.kubelet, maxKubeletLag)
		case server == nil:
		case server.Minor()+1 < target.Minor():
			return fmt.Errorf("the API server on node %s runs %s, and moves one minor version at a time; first upgrade to a release of 1.%d", n.name, server, server.Minor()+1)
		case server.Minor() > target.Minor():
			return fmt.Errorf("the API server on node %s runs %s, and kubeadm must be of its minor version; name that version", n.name, server)
		case workers && !n.chosen && server.LessThan(target):
			return fmt.Errorf("the API server on node %s runs %s, and no kubelet may be ahead of it; upgrade the control plane first, or in the same command", n.name, server)
		}
	}
	return nil
}
