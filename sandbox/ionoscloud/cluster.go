package ionoscloud

import (
	"os"
	"slices"

	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

// The versions that a cluster's pools can run. A new pool gets the current one.
const (
	OldVersion     = "1.32.7"
	CurrentVersion = "1.33.3"
	NewVersion     = "1.33.6"
)

func viableVersions() []string { return []string{OldVersion, CurrentVersion, NewVersion} }

func versionsAbove(version string) []string {
	return viableVersions()[slices.Index(viableVersions(), version)+1:]
}

// Cluster is a managed cluster.
type Cluster struct {
	ID, Name string

	cloud      *Cloud
	kube       kubernetes.Interface
	kubeconfig []byte
	state      string
	pools      []*pool
	quirks     Quirks
	counts     Counts
	undrained  []string
	// born counts the nodes ever made, which gives each its address.
	born int
}

// AddCluster adds a cluster with no pools. With a nil plane, its nodes have no Nodes.
func (c *Cloud) AddCluster(name string, plane *controlplane.Plane) (*Cluster, error) {
	cluster := &Cluster{ID: newID(), Name: name, cloud: c, state: active}
	if plane != nil {
		var err error
		if cluster.kubeconfig, err = os.ReadFile(plane.Kubeconfig); err != nil {
			return nil, err
		}
		cluster.kube = plane.Client
	}
	c.locked(func() { c.clusters = append(c.clusters, cluster) })
	return cluster, nil
}

func (c *Cluster) poolByID(id string) *pool {
	return first(c.pools, func(p *pool) bool { return p.id == id })
}

func (c *Cluster) poolByName(name string) *pool {
	return first(c.pools, func(p *pool) bool { return p.Name == name })
}
