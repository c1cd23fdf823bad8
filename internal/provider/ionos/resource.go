package ionos

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

const (
	externalName  = "crossplane.io/external-name"
	createPending = "crossplane.io/external-create-pending"
	pausedKey     = "crossplane.io/paused"
	// pausedByUs tells our own pause from anyone else's.
	pausedByUs            = "poolwright.dev/paused-for-shrink"
	defaultProviderConfig = "default"
)

// resource is what we read of a Crossplane NodePool.
type resource struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ForProvider struct {
			properties
			ClusterConfig    struct{ ClusterID string }
			DatacenterConfig struct{ DatacenterID string }
			Attachments      []struct {
				lan
				LANConfig struct{ LANID string }
			} `json:"lans"`
			PublicIPsConfigs struct {
				IPs             []string
				IPsBlockConfigs []struct{}
			}
		}
		DeletionPolicy    string
		ProviderConfigRef struct{ Name string }
	}
	Status struct {
		AtProvider struct {
			State string
			// NodeCount is missing in the first releases.
			NodeCount *int32
		}
		Conditions []metav1.Condition
	}
}

func resourceOf(spec *v1alpha1.IONOSPool) v1alpha1.CrossplaneResource {
	return ptr.Deref(spec.Crossplane, v1alpha1.CrossplaneResource{})
}

// resourceName is empty for a pool that no resource owns.
func resourceName(observed *pool.Observed) string { return resourceOf(observed.Spec.IONOS).Name }

func (r *resource) orphans() bool   { return r.Spec.DeletionPolicy == v1alpha1.OrphanPolicy }
func (r *resource) paused() bool    { return r.Annotations[pausedKey] == "true" }
func (r *resource) suspended() bool { return r.paused() && r.Annotations[pausedByUs] != "" }

// owns goes by the name only while Crossplane has created a pool and not yet recorded its id.
func (r *resource) owns(live *livePool) bool {
	id := r.Annotations[externalName]
	return live != nil && (id == live.ID || id == "" && r.Annotations[createPending] != "" && r.Spec.ForProvider.Name == live.Properties.Name)
}

// stated returns the resource in the Cloud API's terms, but for the addresses of its blocks.
func (r *resource) stated() properties {
	from := &r.Spec.ForProvider
	p := from.properties
	p.DatacenterID, p.PublicIPs = from.DatacenterConfig.DatacenterID, from.PublicIPsConfigs.IPs
	for _, attachment := range from.Attachments {
		id, _ := strconv.ParseInt(attachment.LANConfig.LANID, 10, 32) // Crossplane, too, takes what is no number for 0
		attachment.ID = int32(id)
		p.LANs = append(p.LANs, attachment.lan)
	}
	return p
}

// properties returns the pool as it is or, if Crossplane owns it, as that will make it: a
// resource's edits count only where the controller acts on them.
func (e *entry) properties() properties {
	switch {
	case e.resource == nil:
		return e.live.Properties
	case e.live == nil:
		return e.resource.stated()
	}
	p, stated := e.live.Properties, e.resource.stated()
	p.Labels, p.Annotations, p.LANs = stated.Labels, stated.Annotations, stated.LANs
	p.Window, p.Bounds = cmp.Or(stated.Window, p.Window), cmp.Or(stated.Bounds, p.Bounds)
	if len(stated.PublicIPs) > 0 || len(e.resource.Spec.ForProvider.PublicIPsConfigs.IPsBlockConfigs) == 0 {
		p.PublicIPs = stated.PublicIPs
	}
	if older(p.K8sVersion, stated.K8sVersion) {
		p.K8sVersion = stated.K8sVersion
	}
	if !p.Bounds.on() && !e.resource.suspended() {
		p.NodeCount = stated.NodeCount
	}
	return p
}

// futilities names what a resource asks for that its controller will try for ever, and never get.
func (e *entry) futilities() (asks []string) {
	if e.live == nil {
		return nil
	}
	live, stated := e.live.Properties, e.resource.stated()
	if stated.Name != live.Name {
		asks = append(asks, "the name "+stated.Name)
	}
	if older(stated.K8sVersion, live.K8sVersion) {
		asks = append(asks, "a downgrade to "+stated.K8sVersion)
	}
	if live.Bounds.on() && !stated.Bounds.on() {
		asks = append(asks, "an end to autoscaling")
	}
	return asks
}
