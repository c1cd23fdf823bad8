package hypershift

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/provider/management"
)

// These types hold only the fields that Poolwright reads or owns. Writes are patches between two
// such values, so they leave every other field alone.

const (
	nodePoolAPI = "hypershift.openshift.io/v1beta1"
	awsPlatform = "AWS"

	// poolKey is a label on Nodes and an annotation on Machines.
	poolKey = "hypershift.openshift.io/nodePool"

	replaceType, inPlaceType    = "Replace", "InPlace"
	rollingUpdate, onDelete     = "RollingUpdate", "OnDelete"
	blockMarket, ordinaryMarket = "CapacityBlocks", "OnDemand"
)

type release struct {
	Image string `json:"image"`
}

type hostedCluster struct {
	Metadata metav1.ObjectMeta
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
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       nodePoolSpec      `json:"spec"`
	Status     struct {
		Replicas   *int32
		Version    string
		Conditions management.Conditions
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
