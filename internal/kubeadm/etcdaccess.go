package kubeadm

import (
	"path"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/shell"
)

// etcdAccess is how a host calls etcd. The files are on that host.
type etcdAccess struct {
	endpoints                 []string
	caFile, certFile, keyFile string
}

// EtcdFrom returns the way to etcd from a host. etcdctl holds the settings that kubespray leaves on a member for its clients.
func (k *Cluster) EtcdFrom(name string, conn shell.Conn, etcdctl map[string]string) *Etcd {
	return &Etcd{name, conn, k.etcdAccess(etcdctl)}
}

func (k *Cluster) etcdAccess(own map[string]string) etcdAccess {
	switch external := k.Settings.Etcd.External; {
	case external == nil:
		pki := path.Join(k.CertificatesDir(), "etcd")
		return etcdAccess{[]string{"https://127.0.0.1:2379"}, pki + "/ca.crt", pki + "/healthcheck-client.crt", pki + "/healthcheck-client.key"}
	// kubespray names each certificate after its host, and kubeadm stores only one master's.
	case own["ETCDCTL_CERT"] != "":
		endpoints := strings.FieldsFunc(own["ETCDCTL_ENDPOINTS"], func(r rune) bool { return r == ',' })
		return etcdAccess{append(endpoints, external.Endpoints...), own["ETCDCTL_CACERT"], own["ETCDCTL_CERT"], own["ETCDCTL_KEY"]}
	default:
		return etcdAccess{external.Endpoints, external.CAFile, external.CertFile, external.KeyFile}
	}
}

func (a etcdAccess) curlFlags() (flags []string) {
	for _, flag := range [][2]string{{"--cacert", a.caFile}, {"--cert", a.certFile}, {"--key", a.keyFile}} {
		if flag[1] != "" {
			flags = append(flags, flag[:]...)
		}
	}
	return flags
}

// Host is what is known of a machine that may run a member.
type Host struct {
	Names MachineNames
	// Listed is set when an inventory says so.
	Listed, ControlPlane, RunsEtcd bool
	Etcdctl                        map[string]string
}

// HasExternalMember reports whether anything shows a host to run a member that kubeadm does not manage. The receiver may be nil.
func (k *Cluster) HasExternalMember(h Host) bool {
	if k == nil || k.Stacked() {
		return false
	}
	// On a worker, a process of that name may be a pod's.
	return h.Listed || len(h.Etcdctl) > 0 || h.RunsEtcd && h.ControlPlane || slices.ContainsFunc(k.Settings.Etcd.External.Endpoints, h.Names.Serves)
}
