package crossplane

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"poolwright.dev/poolwright/sandbox/ionoscloud"
)

// The marks that Crossplane reads and writes on an object.
const (
	ExternalName    = "crossplane.io/external-name"
	Paused          = "crossplane.io/paused"
	createPending   = "crossplane.io/external-create-pending"
	createSucceeded = "crossplane.io/external-create-succeeded"
	createFailed    = "crossplane.io/external-create-failed"
	finalizer       = "finalizer.managedresource.crossplane.io"
)

// NodePool is what the controller reads of one.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ForProvider        Parameters
		DeletionPolicy     string
		ManagementPolicies []string
		ProviderConfigRef  struct{ Name string }
	}
	Status Status
}

// Parameters are a NodePool's forProvider. Most have the Cloud API's names.
type Parameters struct {
	ionoscloud.Properties
	ClusterConfig    struct{ ClusterID string }
	DatacenterConfig struct{ DatacenterID string }
	Attachments      []struct {
		LANConfig    struct{ LANID string }
		DatacenterID *string
		DHCP         bool
		Routes       []ionoscloud.Route
	} `json:"lans"`
	PublicIPsConfigs struct {
		IPs             []string
		IPsBlockConfigs []struct {
			IPBlockID string
			Indexes   []int
		}
	}
}

// Status is a NodePool's.
type Status struct {
	AtProvider struct {
		NodePoolID string   `json:"nodePoolId,omitempty"`
		State      string   `json:"state,omitempty"`
		NodeCount  int      `json:"nodeCount,omitempty"`
		K8sVersion string   `json:"k8sVersion,omitempty"`
		CPUFamily  string   `json:"cpuFamily,omitempty"`
		PublicIPs  []string `json:"publicIps,omitempty"`
	} `json:"atProvider"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Reason returns the reason of a condition, or "".
func (s *Status) Reason(condition string) string {
	if found := meta.FindStatusCondition(s.Conditions, condition); found != nil {
		return found.Reason
	}
	return ""
}

func decode(object *unstructured.Unstructured) (*NodePool, error) {
	text, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	n := &NodePool{}
	return n, json.Unmarshal(text, n)
}

// observe copies a pool into the status. Ready carries no generation.
func (s *Status) observe(live *livePool) {
	at, p := &s.AtProvider, &live.Properties
	at.NodePoolID, at.State, at.NodeCount = live.ID, live.Metadata.State, p.NodeCount
	at.K8sVersion, at.CPUFamily, at.PublicIPs = p.K8sVersion, p.CPUFamily, p.PublicIPs
	switch at.State {
	case "ACTIVE", "AVAILABLE":
		s.setReady("Available")
	case "DEPLOYING", "BUSY", "UPDATING":
		s.setReady("Creating")
	case "DESTROYING", "TERMINATED":
		s.setReady("Deleting")
	default:
		s.setReady("Unavailable")
	}
}

func (s *Status) setReady(reason string) {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: reason}
	if reason == "Available" {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.Conditions, ready)
}
