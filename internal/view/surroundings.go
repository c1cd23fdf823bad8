package view

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Where IBM's update ConfigMap lives.
const (
	UpdateConfigNamespace = "kube-system"
	UpdateConfigName      = "ibm-cluster-update-configuration"
)

// Surroundings holds the objects that need no index beyond their name.
type Surroundings struct {
	DaemonSets  map[Key]DaemonSet
	Deployments map[Key]Deployment
	Claims      map[Key]Claim
	Volumes     map[string]Volume
	// Attachments holds, for each node, the volume of each VolumeAttachment.
	Attachments map[string]map[string]string
	// Namespaces holds the labels of each namespace.
	Namespaces   map[string]map[string]string
	ConfigPools  map[string]ConfigPool
	HealthChecks map[Key]HealthCheck
	// UpdateConfig is the data of IBM's update ConfigMap; nil if the cluster has none.
	UpdateConfig map[string]string
	// Unseen lists the kinds, such as "persistentvolumes", that could not be read.
	Unseen []string
}

// DaemonSet is what a DaemonSet asks of the nodes that it runs on.
type DaemonSet struct {
	Needs *Needs
}

// Deployment is what decides whether a pod may have a twin for a moment.
type Deployment struct {
	Replicas int
	Recreate bool
}

// Claim is a PersistentVolumeClaim.
type Claim struct {
	// Volume is empty while the claim is unbound.
	Volume string
	// Shared is set when pods on two nodes can mount it at once.
	Shared bool
}

// Volume is a PersistentVolume.
type Volume struct {
	// Nodes selects where it can be used; nil for anywhere.
	Nodes  *corev1.NodeSelector
	Labels map[string]string
	// Local is set for data that lives on one node's disk.
	Local bool
}

// ConfigPool is an OpenShift MachineConfigPool.
type ConfigPool struct {
	Nodes    labels.Selector
	Updating bool
}

// HealthCheck is an OpenShift MachineHealthCheck.
type HealthCheck struct {
	// Paused is set whoever paused it; Ours when we did.
	Paused, Ours bool
}

// DaemonSetOf converts a DaemonSet.
func DaemonSetOf(d *appsv1.DaemonSet) DaemonSet {
	return DaemonSet{Needs: NeedsOf(&d.Spec.Template.Spec)}
}

// DeploymentOf converts a Deployment.
func DeploymentOf(d *appsv1.Deployment) Deployment {
	deployment := Deployment{Replicas: 1, Recreate: d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType}
	if d.Spec.Replicas != nil {
		deployment.Replicas = int(*d.Spec.Replicas)
	}
	return deployment
}

// ClaimOf converts a PersistentVolumeClaim.
func ClaimOf(c *corev1.PersistentVolumeClaim) Claim {
	modes := c.Spec.AccessModes
	return Claim{
		Volume: c.Spec.VolumeName,
		Shared: slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany),
	}
}

// VolumeOf converts a PersistentVolume.
func VolumeOf(p *corev1.PersistentVolume) Volume {
	volume := Volume{Labels: p.Labels}
	if p.Spec.NodeAffinity != nil {
		volume.Nodes = p.Spec.NodeAffinity.Required
		volume.Local = p.Spec.Local != nil || p.Spec.HostPath != nil
	}
	return volume
}

// MachineConfigPool is what a rollout reads of OpenShift's kind.
type MachineConfigPool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeSelector *metav1.LabelSelector `json:"nodeSelector"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// ConfigPoolOf converts a MachineConfigPool.
func ConfigPoolOf(p *MachineConfigPool) ConfigPool {
	return ConfigPool{Nodes: ParseSelector(p.Spec.NodeSelector), Updating: meta.IsStatusConditionTrue(p.Status.Conditions, "Updating")}
}

// SetAttachment records a VolumeAttachment.
func (s *Surroundings) SetAttachment(a *storagev1.VolumeAttachment) {
	if s.Attachments[a.Spec.NodeName] == nil {
		s.Attachments[a.Spec.NodeName] = map[string]string{}
	}
	volume := a.Name
	if a.Spec.Source.PersistentVolumeName != nil {
		volume = *a.Spec.Source.PersistentVolumeName
	}
	s.Attachments[a.Spec.NodeName][a.Name] = volume
}

// DeleteAttachment forgets a VolumeAttachment.
func (s *Surroundings) DeleteAttachment(node, name string) {
	if delete(s.Attachments[node], name); len(s.Attachments[node]) == 0 {
		delete(s.Attachments, node)
	}
}

func newSurroundings() Surroundings {
	return Surroundings{
		DaemonSets:   map[Key]DaemonSet{},
		Deployments:  map[Key]Deployment{},
		Claims:       map[Key]Claim{},
		Volumes:      map[string]Volume{},
		Attachments:  map[string]map[string]string{},
		Namespaces:   map[string]map[string]string{},
		ConfigPools:  map[string]ConfigPool{},
		HealthChecks: map[Key]HealthCheck{},
	}
}

func (s *Surroundings) cloneSurroundings() Surroundings {
	clone := Surroundings{
		DaemonSets:   maps.Clone(s.DaemonSets),
		Deployments:  maps.Clone(s.Deployments),
		Claims:       maps.Clone(s.Claims),
		Volumes:      maps.Clone(s.Volumes),
		Attachments:  make(map[string]map[string]string, len(s.Attachments)),
		Namespaces:   maps.Clone(s.Namespaces),
		ConfigPools:  maps.Clone(s.ConfigPools),
		HealthChecks: maps.Clone(s.HealthChecks),
		UpdateConfig: s.UpdateConfig,
		Unseen:       slices.Clone(s.Unseen),
	}
	for node, attachments := range s.Attachments {
		clone.Attachments[node] = maps.Clone(attachments)
	}
	return clone
}
