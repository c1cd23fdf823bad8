package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of a Pool's conditions.
const (
	// ConditionReady holds when the pool has all the nodes that its spec asks for, and they are usable.
	ConditionReady = "Ready"
	// ConditionSynced holds when a plan would show no change.
	ConditionSynced = "Synced"
	// ConditionStalled is there only while a person must act.
	ConditionStalled = "Stalled"
)

const (
	// ApprovalAnnotation lets the operator make a purchase. Its value must be the capacityBlock's request.
	ApprovalAnnotation = "poolwright.dev/approve-purchase"
	// CreatedAnnotation is the operator's record that a Pool created its pool: the Pool's UID and,
	// after a slash, the provider's id for the pool.
	CreatedAnnotation = "poolwright.dev/created"
	// Finalizer keeps a Pool until the operator has deleted its pool, or decided to leave it running.
	Finalizer = "poolwright.dev/pool"
	// DefaultSecret is the Secret of a Pool that names none.
	DefaultSecret = "poolwright"
)

// PoolStatus is what the operator last saw of a pool.
type PoolStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Synced and Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Provider is one of ibm, hypershift and ionos.
	Provider string `json:"provider,omitempty"`

	// Cluster is the provider's name for the cluster.
	Cluster string `json:"cluster,omitempty"`

	// Size is the number of nodes requested from the provider.
	// +optional
	Size int32 `json:"size"`

	// Usable counts the nodes that are Ready, labelled, tainted and running their DaemonSets.
	// +optional
	Usable int32 `json:"usable"`

	// Outdated counts the nodes that a rollout would update.
	// +optional
	Outdated int32 `json:"outdated"`

	// Waiting says what the pool waits for, if anything.
	Waiting string `json:"waiting,omitempty"`

	// Blockers are the first 20 things that keep nodes from being drained.
	Blockers []Blocker `json:"blockers,omitempty"`

	// Purchase is the offering that would be bought if it were approved now.
	Purchase *Purchase `json:"purchase,omitempty"`

	// Reservation is what the pool's machines launch into.
	Reservation *Reservation `json:"reservation,omitempty"`
}

// Blocker keeps nodes from being drained until a person acts.
type Blocker struct {
	// Reason is the kind of blocker, as in a forecast's JSON.
	Reason string `json:"reason"`

	// Object is its namespace/name, or its name alone.
	Object string `json:"object"`

	// Message gives the cause and the remedy.
	Message string `json:"message"`
}

// Purchase is an offering of a Capacity Block.
type Purchase struct {
	// Request is the value that approves it.
	Request string `json:"request"`

	// Fee is the whole price, with its currency.
	Fee string `json:"fee"`

	// Start is when the block begins.
	Start metav1.Time `json:"start"`

	// End is when it ends.
	End metav1.Time `json:"end"`
}

// Reservation is a Capacity Block or an On-Demand reservation.
type Reservation struct {
	// ID is the reservation's id.
	ID string `json:"id"`

	// State is the reservation's state in EC2.
	State string `json:"state,omitempty"`

	// Start is when machines can launch.
	Start *metav1.Time `json:"start,omitempty"`

	// DrainAt is when the operator drains the pool.
	DrainAt *metav1.Time `json:"drainAt,omitempty"`

	// End is when the reservation ends.
	End *metav1.Time `json:"end,omitempty"`
}
