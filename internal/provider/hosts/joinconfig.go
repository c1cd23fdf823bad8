package hosts

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
)

type object = map[string]any

// kubeadmAPI returns the configuration format that a kubeadm reads. From 1.37 it reads no older one.
func kubeadmAPI(kubeadm string) string {
	if v, err := version.ParseGeneric(kubeadm); err == nil && v.Minor() < 31 {
		return "kubeadm.k8s.io/v1beta3"
	}
	return "kubeadm.k8s.io/v1beta4"
}

func joinConfiguration(k *kubeadm.Cluster, a *Addition, t token, certificateKey string) ([]byte, error) {
	own := pool.WithoutKeys(a.Labels, func(key string) bool { return !kubeletMaySet(key) })
	flags := map[string]string{"node-labels": labels.Set(own).String(), "node-ip": a.address}
	maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })

	api := kubeadmAPI(a.facts.kubeadm)
	// Any list of taints replaces kubeadm's own for the control plane, so a.Taints has that one too.
	registration := object{"name": a.Node, "criSocket": a.socket, "taints": append([]corev1.Taint{joiningTaint}, a.Taints...), "kubeletExtraArgs": flags}
	if strings.HasSuffix(api, "v1beta4") {
		list := []object{}
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			list = append(list, object{"name": name, "value": flags[name]})
		}
		registration["kubeletExtraArgs"] = list
	}
	if len(a.ignoredChecks) > 0 {
		registration["ignorePreflightErrors"] = a.ignoredChecks
	}
	config := object{
		"apiVersion": api, "kind": "JoinConfiguration", "nodeRegistration": registration,
		// The kubelets' stored settings name the CA in this folder, and kubeadm would write it to the usual one.
		"caCertPath": path.Join(k.CertificatesDir(), "ca.crt"),
		"discovery":  object{"bootstrapToken": object{"apiServerEndpoint": k.Endpoint, "token": t.id + "." + t.secret, "caCertHashes": k.CAHashes}},
	}
	if a.ControlPlane {
		config["controlPlane"] = object{"certificateKey": certificateKey, "localAPIEndpoint": object{"advertiseAddress": a.address}}
	}
	return yaml.Marshal(config)
}

// kubeletMaySet reports whether a kubelet starts with a label. It stops at any other of Kubernetes' own.
func kubeletMaySet(key string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	under := func(domain string) bool {
		return hasPrefix && (prefix == domain || strings.HasSuffix(prefix, "."+domain))
	}
	return !under("kubernetes.io") && !under("k8s.io") || under("node.kubernetes.io") || under("kubelet.kubernetes.io") ||
		key == corev1.LabelTopologyZone || key == corev1.LabelTopologyRegion
}
