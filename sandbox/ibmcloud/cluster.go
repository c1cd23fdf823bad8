package ibmcloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const timeLayout = "2006-01-02T15:04:05-0700"

// ClusterSpec describes a cluster. Name and Provider are required.
type ClusterSpec struct {
	Name      string
	Provider  Provider
	OpenShift bool
	// Minor, if set, is the master's minor version.
	Minor int
	// ResourceGroup is an id. The default is DefaultResourceGroup.
	ResourceGroup string
	// Kube is the control plane that workers join. Without one they have no Nodes.
	Kube kubernetes.Interface
	// Network, from 0 to 9999, picks the workers' addresses and ids. Stand-ins that share a control
	// plane each need their own.
	Network int
}

// Cluster is a cluster of the account. Its methods act for IBM or for another user: they bypass
// HTTP, so they are neither logged nor counted as calls.
type Cluster struct {
	cloud   *Cloud
	spec    ClusterSpec
	id      string
	created time.Time

	master version
	// newestPatch applies to every minor.
	newestPatch int
	networks    []network
	pools       []*Pool
	workers     []*worker
	quirks      Quirks
	counts      Counts
	undrained   []string
	// nodes holds the name of every Node that may still exist.
	nodes map[string]bool
}

// AddCluster makes a cluster with no pools. Its id depends only on its name and resource group.
func (c *Cloud) AddCluster(ctx context.Context, spec ClusterSpec) (*Cluster, error) {
	spec.ResourceGroup = cmp.Or(spec.ResourceGroup, DefaultResourceGroup)
	digest := sha256.Sum256([]byte(spec.ResourceGroup + spec.Name))
	cluster := &Cluster{
		cloud: c, spec: spec, id: fmt.Sprintf("c%x", digest)[:20], created: time.Now(),
		master: version{minor: 36, patch: 4}, newestPatch: 5, nodes: map[string]bool{},
	}
	if spec.OpenShift {
		cluster.master, cluster.newestPatch = version{openShift: true, minor: 21, patch: 35}, 40
	}
	cluster.master.minor = cmp.Or(spec.Minor, cluster.master.minor)
	switch spec.Provider {
	case Classic:
		cluster.networks = accountVLANs()
	case VPC:
		for _, zone := range VPC.zones() {
			cluster.AddSubnet(zone, spec.Name+"-"+zone)
		}
	default:
		return nil, fmt.Errorf("cluster %s: unknown provider %q; use VPC or Classic", spec.Name, spec.Provider)
	}
	if err := cluster.publishInfo(ctx); err != nil {
		return nil, fmt.Errorf("cluster %s: write kube-system/cluster-info: %w", spec.Name, err)
	}
	c.locked(func() { c.clusters = append(c.clusters, cluster) })
	return cluster, nil
}

// ID is the cluster's id.
func (c *Cluster) ID() string { return c.id }

// publishInfo writes the ConfigMap by which software inside an IBM cluster learns where it runs.
func (c *Cluster) publishInfo(ctx context.Context) error {
	if c.spec.Kube == nil {
		return nil
	}
	info, err := json.MarshalIndent(map[string]string{
		"cluster_id": c.id, "cluster_name": c.spec.Name, "name": c.spec.Name,
		"cluster_type": "cruiser", "cluster_pay_tier": "paid", "datacenter": "dal12",
		"account_id": accountID, "crn": c.crn(), "master_url": c.masterURL(), "created": c.created.Format(timeLayout),
	}, "", "  ")
	if err != nil {
		return err
	}
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-info"},
		Data:       map[string]string{"cluster-config.json": string(info)},
	}
	configMaps := c.spec.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	return err
}

func (c *Cluster) crn() string {
	return fmt.Sprintf("crn:v1:bluemix:public:containers-kubernetes:%s:a/%s:%s::", region, accountID, c.id)
}

func (c *Cluster) masterURL() string { return "https://" + c.id + ".containers.invalid:30102" }

func (c *Cluster) vpcID() string { return "r006-" + c.id }

// operatingSystems lists the default first.
func (c *Cluster) operatingSystems() []string {
	switch {
	case !c.spec.OpenShift:
		return []string{"UBUNTU_24_64"}
	case c.spec.Provider == Classic:
		return []string{"REDHAT_9_64"}
	default:
		return []string{rhcos, "REDHAT_9_64"}
	}
}

// target is what an update gives a worker. As in IBM's replies, its patch is ahead of the master's.
func (c *Cluster) target() version { return c.patched(c.master) }

func (c *Cluster) patched(v version) version {
	v.patch = c.newestPatch
	return v
}

// cluster finds a cluster by id anywhere, or by name within the resource group, if one is given.
func (c *Cloud) cluster(nameOrID, resourceGroup string) (*Cluster, *refusal) {
	cluster, found := find(c.clusters, func(c *Cluster) bool {
		return c.id == nameOrID || c.spec.Name == nameOrID && (resourceGroup == "" || resourceGroup == c.spec.ResourceGroup)
	})
	if !found {
		return nil, unknownCluster()
	}
	return cluster, nil
}
