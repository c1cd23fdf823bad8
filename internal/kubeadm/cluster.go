// Package kubeadm reads what kubeadm has stored of a cluster, and asks that cluster's etcd from its hosts.
package kubeadm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"
)

// The minor versions that Poolwright works with. The first stores the kubelets' settings in ConfigMap kubelet-config.
const (
	FirstMinor = 24
	LastMinor  = 37
)

// Cluster is what kubeadm has stored of a cluster.
type Cluster struct {
	// Configuration is the text of the ClusterConfiguration.
	Configuration string
	Settings      struct {
		KubernetesVersion, ControlPlaneEndpoint, CertificatesDir, ImageRepository string
		DNS                                                                       struct{ Disabled bool }
		Etcd                                                                      struct {
			Local struct {
				DataDir string
				// ExtraArgs is a map up to v1beta3, and then a list.
				ExtraArgs json.RawMessage
			}
			External *struct {
				Endpoints                 []string
				CAFile, CertFile, KeyFile string
			}
		}
	}
	Kubelet struct {
		FailSwapOn, FailCgroupV1 *bool
		ServerTLSBootstrap       bool
	}
	// Endpoint is where nodes reach the API, which need not be where we do.
	Endpoint string
	CAPEM    []byte
	CAHashes []string
}

func readKey(ctx context.Context, client kubernetes.Interface, namespace, name, key string) (string, error) {
	configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("ConfigMap %s: %w", name, err)
	}
	return configMap.Data[key], nil
}

// ReadSettings returns nil for a cluster that kubeadm did not make. It needs no right outside kube-system,
// and leaves out the endpoint and the CA.
func ReadSettings(ctx context.Context, client kubernetes.Interface) (_ *Cluster, err error) {
	k := &Cluster{}
	if k.Configuration, err = readKey(ctx, client, metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration"); k.Configuration == "" {
		return nil, err
	}
	kubelet, err := readKey(ctx, client, metav1.NamespaceSystem, "kubelet-config", "kubelet")
	if err != nil {
		return nil, err
	}
	if yaml.Unmarshal([]byte(k.Configuration), &k.Settings) != nil || yaml.Unmarshal([]byte(kubelet), &k.Kubelet) != nil {
		return nil, errors.New("ConfigMap kubeadm-config or kubelet-config in kube-system is not valid YAML; correct it")
	}
	return k, nil
}

// Read is ReadSettings with what a host needs to join.
func Read(ctx context.Context, client kubernetes.Interface) (*Cluster, error) {
	k, err := ReadSettings(ctx, client)
	if k == nil {
		return nil, err
	}
	info, err := readKey(ctx, client, metav1.NamespacePublic, "cluster-info", "kubeconfig")
	if err != nil {
		return nil, err
	}
	if kubeconfig, err := clientcmd.Load([]byte(info)); err == nil {
		for _, cluster := range kubeconfig.Clusters {
			if server, err := url.Parse(cluster.Server); err == nil {
				k.Endpoint, k.CAPEM, k.CAHashes = EndpointOf(server), cluster.CertificateAuthorityData, HashCAs(cluster.CertificateAuthorityData)
			}
		}
	}
	return k, nil
}

// EndpointOf returns a server's host and port.
func EndpointOf(server *url.URL) string {
	if server.Port() == "" {
		return net.JoinHostPort(server.Hostname(), "443")
	}
	return server.Host
}

// HashCAs returns the hashes by which kubeadm knows certificates.
func HashCAs(pem []byte) (hashes []string) {
	certificates, _ := cert.ParseCertsPEM(pem) // Anything else has no hashes.
	for _, certificate := range certificates {
		hashes = append(hashes, fmt.Sprintf("sha256:%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo)))
	}
	return hashes
}

// Owns reports whether a CA, named by its hash, is the cluster's.
func (k *Cluster) Owns(authority string) bool { return slices.Contains(k.CAHashes, authority) }

// Stacked reports whether etcd runs on the control-plane hosts.
func (k *Cluster) Stacked() bool { return k.Settings.Etcd.External == nil }

const usualCertificatesDir = "/etc/kubernetes/pki"

// CertificatesDir is where every node keeps the cluster's CA. The receiver may be nil.
func (k *Cluster) CertificatesDir() string {
	if k == nil {
		return usualCertificatesDir
	}
	return cmp.Or(k.Settings.CertificatesDir, usualCertificatesDir)
}

// EtcdData is where a master keeps its member's data, if etcd is stacked.
func (k *Cluster) EtcdData() string {
	return cmp.Or(k.Settings.Etcd.Local.DataDir, "/var/lib/etcd")
}
