package hosts

import (
	"fmt"
	"strings"

	"poolwright.dev/poolwright/internal/kubeadm"
)

// The minor versions that the provider works with.
const (
	// firstOKD3 is Origin 1.5.
	firstOKD3 = 5
	// firstApproval is the first OKD 4 to serve certificates.k8s.io/v1, and firstCertificates its Kubernetes.
	firstApproval     = 6
	firstCertificates = 19
	// lastPlaybookMinor is the last release of OKD 4 that takes RHEL workers.
	lastPlaybookMinor = 18
	// firstDrain is the first Kubernetes to take an Eviction of policy/v1.
	firstDrain = 22
)

// distributionOf names those that run the kubelet inside a service of their own, or returns "".
func distributionOf(gitVersion string) string {
	switch {
	case strings.Contains(gitVersion, "+k3s"):
		return "k3s"
	case strings.Contains(gitVersion, "+rke2"):
		return "RKE2"
	}
	return ""
}

// canChangeHosts says why not, where hosts can be neither joined nor removed.
func (c *Cluster) canChangeHosts() error {
	switch {
	case c.distribution != "":
		return fmt.Errorf("cluster %s runs %s, whose hosts cannot be joined or removed from here; use %[2]s's own installer", c.Name, c.distribution)
	case c.Kind == Kubeadm && (c.minor() < kubeadm.FirstMinor || c.minor() > kubeadm.LastMinor):
		return fmt.Errorf("cluster %s runs Kubernetes %s, and this program works with kubeadm 1.%d to 1.%d; upgrade whichever is behind", c.Name, c.Release, kubeadm.FirstMinor, kubeadm.LastMinor)
	case c.Kind == OKD3 && c.minor() < firstOKD3:
		return fmt.Errorf("cluster %s runs OKD %s, and this program works with OKD 3.%d and later; upgrade the cluster", c.Name, c.Release, firstOKD3)
	}
	return nil
}

// canDrain says why not, where a rollout cannot run.
func (c *Cluster) canDrain() error {
	switch {
	case c.Kind == OKD3:
		return fmt.Errorf("cluster %s runs OKD %s, which lacks the Lease and eviction APIs that a drain needs; only hosts list and hosts scaleup work there", c.Name, c.Release)
	case c.kubernetes.Minor() < firstDrain:
		return fmt.Errorf("cluster %s runs Kubernetes %s, and a drain needs Kubernetes 1.%d or later; upgrade the cluster", c.Name, c.kubernetes, firstDrain)
	}
	return nil
}

// canApprove says why not, where certificate requests cannot be read.
func (c *Cluster) canApprove() error {
	if c.Kind == OKD4 && c.minor() < firstApproval || c.kubernetes.Minor() < firstCertificates {
		return fmt.Errorf("cluster %s runs %s, and certificates can be approved from OKD 4.%d or Kubernetes 1.%d; approve them by hand", c.Name, c.Flavour(), firstApproval, firstCertificates)
	}
	return nil
}
