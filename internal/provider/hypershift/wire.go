package hypershift

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// These types hold only the fields that Poolwright reads or owns. Writes are patches between two
// such values, so they leave every other field alone.

const (
	nodePoolAPI  = "hypershift.openshift.io/v1beta1"
	machineGroup = "cluster.x-k8s.io"
	awsPlatform  = "AWS"

	// poolKey is a label on Nodes and an annotation on Machines.
	poolKey = "hypershift.openshift.io/nodePool"
	// deleteFirst makes a Machine the one that a shrink takes. Cluster API ignores its value, so ours says who set it.
	deleteFirst = "cluster.x-k8s.io/delete-machine"
	skipDrain   = "machine.cluster.x-k8s.io/exclude-node-draining"
	skipVolumes = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach"
	pausedKey   = "cluster.x-k8s.io/paused"
	byUs        = "poolwright"

	replaceType, inPlaceType    = "Replace", "InPlace"
	rollingUpdate, onDelete     = "RollingUpdate", "OnDelete"
	blockMarket, ordinaryMarket = "CapacityBlocks", "OnDemand"
)

type list[T any] struct {
	Items []T `json:"items"`
}

type metadata struct {
	Name            string                  `json:"name,omitempty"`
	Namespace       string                  `json:"namespace,omitempty"`
	UID             string                  `json:"uid,omitempty"`
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Generation      int64                   `json:"generation,omitempty"`
	Created         metav1.Time             `json:"creationTimestamp,omitzero"`
	Deleted         *metav1.Time            `json:"deletionTimestamp,omitempty"`
	Annotations     map[string]string       `json:"annotations,omitempty"`
	Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

type condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

type conditions []condition

// of returns the condition of a type, which is empty if there is none.
func (cs conditions) of(kind string) condition {
	if i := slices.IndexFunc(cs, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return cs[i]
	}
	return condition{}
}

type release struct {
	Image string `json:"image"`
}

type hostedCluster struct {
	Metadata metadata
	Spec     struct {
		InfraID  string
		Release  release
		Platform struct {
			Type string
			AWS  struct {
				Region              string
				CloudProviderConfig struct{ Subnet subnet }
			}
		}
	}
	Status struct {
		Kubeconfig  struct{ Name string }
		PayloadArch string
		Version     struct {
			Desired struct{ Version, Image string }
			// History has the newest first.
			History []pastRelease
		}
	}
}

// pastRelease has no CompletionTime while the cluster is on its way to it.
type pastRelease struct {
	Version, Image string
	CompletionTime *metav1.Time
}

type nodePool struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Metadata   metadata     `json:"metadata"`
	Spec       nodePoolSpec `json:"spec"`
	Status     struct {
		Replicas   *int32
		Version    string
		Conditions conditions
	} `json:"status,omitzero"`
}

type nodePoolSpec struct {
	ClusterName string                `json:"clusterName"`
	Arch        string                `json:"arch,omitempty"`
	Release     release               `json:"release"`
	Replicas    *int32                `json:"replicas,omitempty"`
	AutoScaling *v1alpha1.Autoscaling `json:"autoScaling,omitempty"`
	NodeLabels  map[string]string     `json:"nodeLabels,omitempty"`
	Taints      []v1alpha1.Taint      `json:"taints,omitempty"`
	PausedUntil string                `json:"pausedUntil,omitempty"`
	Management  struct {
		UpgradeType string    `json:"upgradeType"`
		AutoRepair  bool      `json:"autoRepair"`
		Replace     *strategy `json:"replace,omitempty"`
		InPlace     pace      `json:"inPlace,omitzero"`
	} `json:"management"`
	Platform struct {
		Type string      `json:"type"`
		AWS  awsSettings `json:"aws"`
	} `json:"platform"`
}

type strategy struct {
	Strategy      string `json:"strategy,omitempty"`
	RollingUpdate *pace  `json:"rollingUpdate,omitempty"`
}

type pace struct {
	MaxSurge       *intstr.IntOrString `json:"maxSurge,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

type awsSettings struct {
	InstanceType    string               `json:"instanceType"`
	InstanceProfile string               `json:"instanceProfile,omitempty"`
	Subnet          subnet               `json:"subnet"`
	RootVolume      *v1alpha1.RootVolume `json:"rootVolume,omitempty"`
	ResourceTags    []tag                `json:"resourceTags,omitempty"`
	Placement       placement            `json:"placement,omitzero"`
}

type subnet struct {
	ID      string `json:"id,omitempty"`
	Filters []struct {
		Name   string   `json:"name"`
		Values []string `json:"values"`
	} `json:"filters,omitempty"`
}

type tag struct {
	Key   string               `json:"key"`
	Value v1alpha1.InstanceTag `json:"value"`
}

type placement struct {
	Tenancy string `json:"tenancy,omitempty"`
	// MarketType came with 4.22, and wins over the reservation's own.
	MarketType          string          `json:"marketType,omitempty"`
	Spot                json.RawMessage `json:"spot,omitempty"`
	CapacityReservation struct {
		ID         string `json:"id,omitempty"`
		MarketType string `json:"marketType,omitempty"`
		Preference string `json:"preference,omitempty"`
	} `json:"capacityReservation,omitzero"`
}

// machineGroupObject is a MachineDeployment or a MachineSet, of either version of Cluster API.
type machineGroupObject struct {
	Metadata metadata
	Spec     struct {
		Replicas int32
		Template struct{ Spec template }
	}
	Status struct {
		ObservedGeneration int64
		Replicas           int
	}
}

// template is what makes two Machines of a pool alike.
type template struct {
	Version           string
	Bootstrap         struct{ DataSecretName string }
	InfrastructureRef struct{ Name string }
}

type machine struct {
	Metadata metadata
	Spec     struct{ Version string }
	Status   struct {
		Phase      string
		NodeRef    *struct{ Name string }
		Addresses  []struct{ Type, Address string }
		Conditions conditions
		// FailureMessage moved under Deprecated in v1beta2.
		FailureMessage string
		Deprecated     struct {
			V1Beta1 struct{ FailureMessage string }
		}
	}
}
