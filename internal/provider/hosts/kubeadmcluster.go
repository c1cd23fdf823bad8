package hosts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"
)

// kubeadmCluster is what kubeadm has stored of a cluster.
type kubeadmCluster struct {
	// configuration is the text of the ClusterConfiguration.
	configuration string
	settings      struct {
		KubernetesVersion, ControlPlaneEndpoint, CertificatesDir string
		Etcd                                                     struct {
			Local    struct{ DataDir string }
			External *struct {
				Endpoints                 []string
				CAFile, CertFile, KeyFile string
			}
		}
	}
	kubelet struct {
		FailSwapOn         *bool
		ServerTLSBootstrap bool
	}
	// endpoint is where nodes reach the API, which need not be where we do.
	endpoint string
	caPEM    []byte
	caHashes []string
}

// readKubeadm returns nil for a cluster that kubeadm did not make.
func (c *Cluster) readKubeadm(ctx context.Context) (*kubeadmCluster, error) {
	k := &kubeadmCluster{}
	var kubelet, info string
	for _, stored := range []struct {
		namespace, name, key string
		into                 *string
	}{
		{metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration", &k.configuration},
		{metav1.NamespaceSystem, "kubelet-config", "kubelet", &kubelet},
		{metav1.NamespacePublic, "cluster-info", "kubeconfig", &info},
	} {
		configMap, err := c.client.CoreV1().ConfigMaps(stored.namespace).Get(ctx, stored.name, metav1.GetOptions{})
		if err == nil {
			*stored.into = configMap.Data[stored.key]
		} else if !apierrors.IsNotFound(err) {
			return nil, c.explain("reading ConfigMap "+stored.name, err)
		}
	}
	if k.configuration == "" {
		return nil, nil
	}
	if yaml.Unmarshal([]byte(k.configuration), &k.settings) != nil || yaml.Unmarshal([]byte(kubelet), &k.kubelet) != nil {
		return nil, fmt.Errorf("cluster %s: ConfigMap kubeadm-config or kubelet-config in kube-system is not valid YAML; correct it", c.Name)
	}
	if kubeconfig, err := clientcmd.Load([]byte(info)); err == nil {
		for _, cluster := range kubeconfig.Clusters {
			if server, err := url.Parse(cluster.Server); err == nil {
				k.endpoint, k.caPEM, k.caHashes = endpointOf(server), cluster.CertificateAuthorityData, caHashes(cluster.CertificateAuthorityData)
			}
		}
	}
	if len(k.caHashes) == 0 {
		return nil, fmt.Errorf("cluster %s: ConfigMap kube-public/cluster-info holds no CA; restore it on a master with kubeadm init phase bootstrap-token", c.Name)
	}
	return k, nil
}

func endpointOf(server *url.URL) string {
	if server.Port() == "" {
		return net.JoinHostPort(server.Hostname(), "443")
	}
	return server.Host
}

func caHashes(pem []byte) (hashes []string) {
	certificates, _ := cert.ParseCertsPEM(pem) // Anything else has no hashes.
	for _, certificate := range certificates {
		hashes = append(hashes, fmt.Sprintf("sha256:%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo)))
	}
	return hashes
}

func (k *kubeadmCluster) owns(authority string) bool { return slices.Contains(k.caHashes, authority) }

// stacked reports whether etcd runs on the control-plane hosts.
func (k *kubeadmCluster) stacked() bool { return k.settings.Etcd.External == nil }

const usualCertificatesDir = "/etc/kubernetes/pki"

// certificatesDir is where every node keeps the cluster's CA. The receiver may be nil.
func (k *kubeadmCluster) certificatesDir() string {
	if k == nil {
		return usualCertificatesDir
	}
	return cmp.Or(k.settings.CertificatesDir, usualCertificatesDir)
}

// etcdData is where a master keeps its member's data, if etcd is stacked.
func (k *kubeadmCluster) etcdData() string {
	return cmp.Or(k.settings.Etcd.Local.DataDir, "/var/lib/etcd")
}
