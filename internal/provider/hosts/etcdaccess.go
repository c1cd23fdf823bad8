package hosts

import (
	"path"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
)

// etcdGroup holds the members in the inventories of kubespray and openshift-ansible.
const etcdGroup = "etcd"

// etcdAccess is how a host calls etcd. The files are on that host.
type etcdAccess struct {
	endpoints                 []string
	caFile, certFile, keyFile string
}

func (k *kubeadmCluster) etcdAccess(f facts) etcdAccess {
	switch external, own := k.settings.Etcd.External, f.etcdctl; {
	case external == nil:
		pki := path.Join(k.certificatesDir(), "etcd")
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

// hasExternalMember reports whether anything shows a host to run a member that kubeadm does not manage.
func (k *kubeadmCluster) hasExternalMember(host *inventory.Host, f facts, names machineNames) bool {
	if k == nil || k.stacked() {
		return false
	}
	// On a worker, a process of that name may be a pod's.
	return slices.Contains(host.Groups(), etcdGroup) || len(f.etcdctl) > 0 || f.runsEtcd && f.hasControlPlane() ||
		slices.ContainsFunc(k.settings.Etcd.External.Endpoints, slices.Concat(names, aliasesOf(host)).serves)
}
