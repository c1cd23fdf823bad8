package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutPolicy says how nodes are drained and updated. Every setting is optional, and the schema
// fills in no default, because the cluster's update ConfigMap may supply an omitted setting.
type RolloutPolicy struct {
	// MaxUnavailable is how many nodes may be unavailable at once, as a count or a percentage.
	// If no node budget is set anywhere, it is 20%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[1-9]?[0-9])%$')",message="not a count or a percentage; write it like 2 or 25%, from 0 to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// MaxSurge is how many extra nodes may be added during the rollout, if the provider supports that.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[1-9]?[0-9])%$')",message="not a count or a percentage; write it like 2 or 25%, from 0 to 100%"
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// MaxFailures halts the rollout once this many nodes have failed. The default is 1.
	// +kubebuilder:validation:Minimum=1
	MaxFailures *int32 `json:"maxFailures,omitempty"`

	// DrainTimeout is how long a drain may go without progress. The default is that of the
	// cluster's update ConfigMap, else 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')",message="not a duration above zero; write it like 30s, 10m or 1h30m"
	DrainTimeout *metav1.Duration `json:"drainTimeout,omitempty"`

	// OnDrainTimeout is what happens when a drain times out. The default is Defer.
	OnDrainTimeout DrainTimeoutAction `json:"onDrainTimeout,omitempty"`

	// UpdateTimeout is how long a node may take to be updated and usable again. The default is 1h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')",message="not a duration above zero; write it like 30s, 10m or 1h30m"
	UpdateTimeout *metav1.Duration `json:"updateTimeout,omitempty"`

	// AllowPending evicts pods that fit nowhere else.
	AllowPending bool `json:"allowPending,omitempty"`

	// DeleteEmptyDirData evicts pods that hold emptyDir data, which is lost.
	DeleteEmptyDirData bool `json:"deleteEmptyDirData,omitempty"`

	// DeleteUnmanagedPods evicts pods that no controller will create again.
	DeleteUnmanagedPods bool `json:"deleteUnmanagedPods,omitempty"`

	// DeleteLocalVolumes allows destroying a machine that holds a bound local PersistentVolume, whose data is lost.
	DeleteLocalVolumes bool `json:"deleteLocalVolumes,omitempty"`

	// ExpectChanges accepts a node that comes back with fewer resources, more taints or fewer labels than it had.
	ExpectChanges bool `json:"expectChanges,omitempty"`

	// Exceptions change these settings for selected pods only. The first that matches a pod applies.
	// +kubebuilder:validation:MaxItems=100
	Exceptions []Exception `json:"exceptions,omitempty"`

	// SingleReplica is how a workload with one pod is moved. The default is Evict.
	SingleReplica SingleReplicaAction `json:"singleReplica,omitempty"`

	// Budgets limit how many of the selected nodes may be unavailable. All of them apply at once.
	// +kubebuilder:validation:MaxItems=100
	Budgets []Budget `json:"budgets,omitempty"`

	// OneAtATime is a node label. All nodes with one value of it finish before those with the next value start.
	OneAtATime string `json:"oneAtATime,omitempty"`

	// Windows are the only times at which a node may start.
	// +kubebuilder:validation:MaxItems=100
	Windows []Window `json:"windows,omitempty"`

	// Canary updates a few nodes first, and watches them before the rest start.
	Canary *Canary `json:"canary,omitempty"`

	// WaitFor gives selected pods time to finish before they are evicted.
	WaitFor *WaitFor `json:"waitFor,omitempty"`

	// LoadBalancerDelay is the pause between taking a node out of load balancers and draining it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')",message="not a duration; write it like 30s, 10m or 1h30m"
	LoadBalancerDelay *metav1.Duration `json:"loadBalancerDelay,omitempty"`

	// BeforeDrain hooks run in order for each node before it is drained.
	// +kubebuilder:validation:MaxItems=100
	BeforeDrain []Hook `json:"beforeDrain,omitempty"`

	// AfterUpdate hooks run in order for each node after it is updated.
	// +kubebuilder:validation:MaxItems=100
	AfterUpdate []Hook `json:"afterUpdate,omitempty"`

	// Gates must all pass before a node's update starts, and before a soak ends.
	// +kubebuilder:validation:MaxItems=20
	Gates []Gate `json:"gates,omitempty"`

	// Notify lists the webhooks that are told how an update goes.
	// +kubebuilder:validation:MaxItems=20
	Notify []Notification `json:"notify,omitempty"`

	// OnFailure is what happens once an update has failed. The default is Halt.
	OnFailure FailureAction `json:"onFailure,omitempty"`

	// Revision is any text. When it changes, the operator rolls every node again.
	// +kubebuilder:validation:MaxLength=253
	Revision string `json:"revision,omitempty"`
}

// FailureAction is what follows a failed update.
//
// +kubebuilder:validation:Enum=Halt;Undo
type FailureAction string

const (
	// FailureHalt stops the rollout, and leaves the failed nodes cordoned.
	FailureHalt FailureAction = "Halt"
	// FailureUndo also takes the updated nodes back.
	FailureUndo FailureAction = "Undo"
)

// Exception says what a drain may do to selected pods. Omitted settings come from the rest of the policy.
//
// +kubebuilder:validation:XValidation:rule="has(self.__namespace__) || has(self.selector)",message="the exception names no pods; add namespace or selector"
// +kubebuilder:validation:XValidation:rule="has(self.allowPending) || has(self.deleteEmptyDirData) || has(self.deleteUnmanagedPods) || has(self.deleteLocalVolumes) || has(self.onDrainTimeout) || has(self.budgetOpens)",message="the exception changes nothing; add a setting such as deleteEmptyDirData: true"
type Exception struct {
	// Namespace is the pods' namespace. The default is every namespace.
	// +kubebuilder:validation:MinLength=1
	Namespace string `json:"namespace,omitempty"`

	// Selector is a label selector for the pods. For a volume, it matches the PersistentVolumeClaim or a pod that mounts it.
	// +kubebuilder:validation:MinLength=1
	Selector string `json:"selector,omitempty"`

	// AllowPending evicts these pods even if they fit nowhere else.
	AllowPending *bool `json:"allowPending,omitempty"`

	// DeleteEmptyDirData evicts these pods even if they hold emptyDir data.
	DeleteEmptyDirData *bool `json:"deleteEmptyDirData,omitempty"`

	// DeleteUnmanagedPods evicts these pods even if no controller will create them again.
	DeleteUnmanagedPods *bool `json:"deleteUnmanagedPods,omitempty"`

	// DeleteLocalVolumes allows destroying a machine that holds a local volume of these pods.
	DeleteLocalVolumes *bool `json:"deleteLocalVolumes,omitempty"`

	// OnDrainTimeout is what happens when one of these pods is still there at the drain timeout.
	OnDrainTimeout DrainTimeoutAction `json:"onDrainTimeout,omitempty"`

	// BudgetOpens says whether these pods' PodDisruptionBudget will start to allow disruptions after
	// the cordon. The default is to decide from the pods' owners and the cluster's webhooks.
	BudgetOpens *bool `json:"budgetOpens,omitempty"`
}

// DrainTimeoutAction is what happens to a node whose drain has timed out.
//
// +kubebuilder:validation:Enum=Defer;Halt;Force
type DrainTimeoutAction string

const (
	// DrainTimeoutDefer uncordons the node and retries it after the others.
	DrainTimeoutDefer DrainTimeoutAction = "Defer"
	// DrainTimeoutHalt stops the rollout.
	DrainTimeoutHalt DrainTimeoutAction = "Halt"
	// DrainTimeoutForce deletes the pods whose eviction is refused, bypassing their PodDisruptionBudgets.
	DrainTimeoutForce DrainTimeoutAction = "Force"
)

// SingleReplicaAction is how a workload with one pod is moved off a node.
//
// +kubebuilder:validation:Enum=Evict;Surge
type SingleReplicaAction string

const (
	// SingleReplicaEvict evicts the pod, so the workload is down until its replacement is ready.
	SingleReplicaEvict SingleReplicaAction = "Evict"
	// SingleReplicaSurge starts the new pod before the old one stops.
	SingleReplicaSurge SingleReplicaAction = "Surge"
)

// Budget limits how many of the selected nodes may be unavailable at once.
//
// +kubebuilder:validation:XValidation:rule="has(self.selector) || has(self.each)",message="the budget names no nodes; add selector or each"
type Budget struct {
	// Selector is a label selector for the nodes that the budget covers.
	// +kubebuilder:validation:MinLength=1
	Selector string `json:"selector,omitempty"`

	// Each is a node label. There is one budget for every value of it, within the selector if that is set.
	// +kubebuilder:validation:MinLength=1
	Each string `json:"each,omitempty"`

	// MaxUnavailable is a count or a percentage. Percentages round down, to no less than one node.
	// Zero lets none of the nodes start.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[1-9]?[0-9])%$')",message="not a count or a percentage; write it like 2 or 25%, from 0 to 100%"
	MaxUnavailable intstr.IntOrString `json:"maxUnavailable"`
}

// Weekday is a day of the week in three letters.
//
// +kubebuilder:validation:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
type Weekday string

// Window is a recurring span of time in which nodes may start.
type Window struct {
	// Days are the days on which the window opens. The default is every day.
	Days []Weekday `json:"days,omitempty"`

	// Start is the time of day at which it opens, as HH:MM.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",message="not a time of day; write it as HH:MM, like 06:30 or 22:00"
	Start string `json:"start"`

	// Duration is how long it stays open.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')",message="not a duration above zero; write it like 30s, 10m or 1h30m"
	Duration metav1.Duration `json:"duration"`

	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// Canary is a first, small part of a rollout.
type Canary struct {
	// Nodes is how many nodes go first.
	// +kubebuilder:validation:Minimum=1
	Nodes int32 `json:"nodes"`

	// Soak is how long they must stay usable before the rest start.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')",message="not a duration; write it like 30s, 10m or 1h30m"
	Soak metav1.Duration `json:"soak,omitzero"`
}

// WaitFor protects running jobs from eviction.
type WaitFor struct {
	// Selector is a label selector for the pods to wait for. Pods with a do-not-disrupt annotation
	// are waited for even if it does not match them.
	Selector string `json:"selector,omitempty"`

	// Deadline is how long to wait before evicting them. Without one, such a pod blocks its node.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')",message="not a duration; write it like 30s, 10m or 1h30m"
	Deadline *metav1.Duration `json:"deadline,omitempty"`
}

// Hook is one thing to do for a node. Exactly one field is set.
//
// +kubebuilder:validation:XValidation:rule="(has(self.exec) ? 1 : 0) + (has(self.restartPods) ? 1 : 0) + (has(self.waitForPods) ? 1 : 0) == 1",message="a hook does one thing; give each entry one of exec, restartPods and waitForPods"
type Hook struct {
	// Exec is a shell command, run locally with the node's name in POOLWRIGHT_NODE.
	// +kubebuilder:validation:MinLength=1
	Exec string `json:"exec,omitempty"`

	// RestartPods deletes the selected pods of that node, for their controller to start again.
	RestartPods *PodSelection `json:"restartPods,omitempty"`

	// WaitForPods keeps the node in flight until all the selected pods are ready.
	WaitForPods *PodSelection `json:"waitForPods,omitempty"`
}

// PodSelection picks pods of one namespace.
type PodSelection struct {
	// Namespace is the pods' namespace.
	// +kubebuilder:validation:MinLength=1
	Namespace string `json:"namespace"`

	// Selector is a label selector.
	// +kubebuilder:validation:MinLength=1
	Selector string `json:"selector"`
}
