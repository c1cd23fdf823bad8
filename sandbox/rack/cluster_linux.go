package rack

import (
	"context"
	"os"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// IgnoredCheck is the one check of kubeadm that a host fails, as it cannot read the kernel's configuration.
const IgnoredCheck = "SystemVerification"

// Init makes the host the first master of a cluster that has no token, and gives the rack's user its kubeconfig.
// The settings are more lines of kubeadm's ClusterConfiguration.
func (h *Host) Init(ctx context.Context, settings ...string) (kubernetes.Interface, error) {
	for _, setting := range settings {
		if _, err := h.Run(ctx, "sed -i '/^kind: ClusterConfiguration/a "+setting+"' /etc/rack/kubeadm.yaml"); err != nil {
			return nil, err
		}
	}
	// The controller manager makes the ServiceAccount once it is at work.
	const script = `set -e; systemctl enable kubelet; kubeadm init --config /etc/rack/kubeadm.yaml
export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl wait --timeout 5m --for create serviceaccount/default
kubectl wait --timeout 5m --for condition=Ready nodes --all
kubectl delete secrets --namespace kube-system --all`
	if _, err := h.Run(ctx, script); err != nil {
		return nil, err
	}
	kubeconfig, err := h.Run(ctx, "cat /etc/kubernetes/admin.conf")
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(h.rack.Dir, ".kube")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(folder, "config"), []byte(kubeconfig), 0o600); err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	if err != nil {
		return nil, err
	}
	config.Dial, config.QPS = h.rack.Dial, -1
	return kubernetes.NewForConfig(config)
}
