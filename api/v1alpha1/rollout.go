package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WaveApprovalAnnotation approves one wave of one run of a Rollout. Its value is the wave's name and,
// after a slash, the run's number.
const WaveApprovalAnnotation = "poolwright.dev/approve-wave"

// Rollout is an update of the nodes of one cluster or of many.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Schedule,type=string,JSONPath=.spec.schedule.cron
// +kubebuilder:printcolumn:name=Run,type=integer,JSONPath=.status.run
// +kubebuilder:printcolumn:name=Wave,type=string,JSONPath=.status.wave
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=.status.nodes
// +kubebuilder:printcolumn:name=Done,type=integer,JSONPath=.status.done
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Next,type=string,JSONPath=.status.nextRun
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Detail,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RolloutSpec `json:"spec"`

	// The default keeps Flux from taking a Rollout that nothing has seen yet for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RolloutStatus `json:"status,omitzero"`
}

// RolloutSpec says which nodes get which update, and when.
//
// +kubebuilder:validation:XValidation:rule="!has(self.selector) || !has(self.pools)",fieldPath=".pools",message="selector is set too; keep one of the two"
// +kubebuilder:validation:XValidation:rule="has(self.update) || has(self.pools)",fieldPath=".update",message="missing; say how to update a node, such as packages: true, or name pools for their provider to update"
// +kubebuilder:validation:XValidation:rule="!has(self.update) || !has(self.update.exec) || !has(self.pools)",fieldPath=".pools",message="update.exec chooses its nodes by label; use selector"
// +kubebuilder:validation:XValidation:rule="!has(self.update) || !has(self.update.exec) && !has(self.update.run) || has(self.selector) || has(self.pools)",fieldPath=".selector",message="missing; a command of your own needs its nodes named, and kubernetes.io/hostname is all of them"
type RolloutSpec struct {
	// Selector is a label selector for the nodes. The default is every node.
	// +kubebuilder:validation:MinLength=1
	Selector string `json:"selector,omitempty"`

	// Pools names Pools of the same files, or of the same namespace, in place of a selector.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +listType=set
	Pools []string `json:"pools,omitempty"`

	// Update is what is done to each node. Without it, the pools' provider updates their outdated nodes.
	Update *NodeUpdate `json:"update,omitempty"`

	// Schedule is when the operator begins a run. Without it, a run begins whenever the update changes.
	Schedule *Schedule `json:"schedule,omitempty"`

	// Policy says how nodes are drained and updated. For pools, it stands in place of their own.
	Policy *RolloutPolicy `json:"policy,omitempty"`

	// Waves are rolled in order. Without any, the current cluster is rolled.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=50
	// +listType=map
	// +listMapKey=name
	Waves []Wave `json:"waves,omitempty"`

	// Overrides give some clusters their own windows or gates. The first that names a cluster applies.
	// +kubebuilder:validation:MaxItems=50
	Overrides []ClusterOverride `json:"overrides,omitempty"`

	// Reason is stored with each run, for rollout history.
	// +kubebuilder:validation:MaxLength=1000
	Reason string `json:"reason,omitempty"`

	// SecretName names the Secret, in the Rollout's namespace, from which the operator takes a kubeconfig,
	// tokens and webhooks. The default is poolwright.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="not the name of a Secret; use lower-case letters, digits, hyphens and dots"
	SecretName string `json:"secretName,omitempty"`
}

// NodeUpdate is what is done to each drained node. Its fields are the flags of poolwright roll.
//
// +kubebuilder:validation:XValidation:rule="has(self.packages) && self.packages || has(self.reboot) || has(self.kubernetes) || has(self.run) || has(self.exec)",message="it does nothing; add one of packages, reboot, kubernetes, run and exec"
// +kubebuilder:validation:XValidation:rule="!has(self.exec) || !(has(self.packages) && self.packages || has(self.reboot) || has(self.kubernetes) || has(self.run) || has(self.nodeImage))",fieldPath=".exec",message="it runs on your machine, while packages, reboot, kubernetes, run and nodeImage are for the node; use one way"
// +kubebuilder:validation:XValidation:rule="!has(self.expect) || has(self.exec) || has(self.run) && (!has(self.reboot) || self.reboot != 'Always')",fieldPath=".expect",message="it says how your own command ends, and Poolwright sees this update through itself; leave it out"
// +kubebuilder:validation:XValidation:rule="!has(self.expect) || !(self.expect in ['Replace', 'replace']) || !has(self.run)",fieldPath=".expect",message="a script on a node cannot replace that node; use exec"
type NodeUpdate struct {
	// Packages upgrades each node's packages, but for Kubernetes' own.
	Packages bool `json:"packages,omitempty"`

	// Reboot says when a node is rebooted. The default is IfRequired with packages, and otherwise never.
	// +kubebuilder:validation:Enum=Always;IfRequired
	Reboot string `json:"reboot,omitempty"`

	// Kubernetes is the version to which a kubeadm cluster is upgraded.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?1[.][0-9]+[.][0-9]+$')",message="not an exact version; write it like 1.34.3"
	Kubernetes string `json:"kubernetes,omitempty"`

	// Run is a shell script that runs as root on each drained node.
	// +kubebuilder:validation:MinLength=1
	Run string `json:"run,omitempty"`

	// Exec is a shell command that runs on your machine for each drained node. The operator refuses it.
	// +kubebuilder:validation:MinLength=1
	Exec string `json:"exec,omitempty"`

	// Expect is the event that ends the update of run or exec. The default is a reboot, or 75s without one.
	// +kubebuilder:validation:Enum=Reboot;Replace;Exit;reboot;replace;exit
	Expect string `json:"expect,omitempty"`

	// When is a command that exits with 0 if a node needs the update, and with 1 if not.
	// +kubebuilder:validation:MinLength=1
	When string `json:"when,omitempty"`

	// Prepare is a command that runs ahead of each node's turn, while the node still serves.
	// +kubebuilder:validation:MinLength=1
	Prepare string `json:"prepare,omitempty"`

	// Undo is a command that takes a drained node back. Like when and prepare, it runs where the update does.
	// +kubebuilder:validation:MinLength=1
	Undo string `json:"undo,omitempty"`

	// NodeImage is the image, with sleep and nsenter, of the pod that reaches a node.
	// +kubebuilder:validation:MinLength=1
	NodeImage string `json:"nodeImage,omitempty"`
}

// Schedule is a recurring time.
type Schedule struct {
	// Cron has five fields, as in a CronJob.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Cron string `json:"cron"`

	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`

	// StartingDeadline is how late a run may still begin. Without it, a missed run begins as soon as it can.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && self.matches('[1-9]')",message="not a duration above zero; write it like 30s, 10m or 1h30m"
	StartingDeadline *metav1.Duration `json:"startingDeadline,omitempty"`
}

// Wave is some clusters that are rolled before the next wave's.
type Wave struct {
	// Name tells the wave from the others.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$')",message="not a name for a wave; use letters, digits, '-', '_' and '.'"
	Name string `json:"name"`

	// Clusters are kubeconfig contexts. With pools, the provider's name for a cluster will do too.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=500
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=set
	Clusters []string `json:"clusters"`

	// MaxClusters is how many of them are rolled at once. The default is 1.
	// +kubebuilder:validation:Minimum=1
	MaxClusters int32 `json:"maxClusters,omitempty"`

	// Soak is how long the next wave waits after this one's last node.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$')",message="not a duration; write it like 30s, 10m or 1h30m"
	Soak metav1.Duration `json:"soak,omitzero"`

	// Approval holds this wave until a person approves it.
	Approval bool `json:"approval,omitempty"`
}

// ClusterOverride replaces settings of the policy for some clusters.
//
// +kubebuilder:validation:XValidation:rule="has(self.windows) || has(self.gates)",message="the override changes nothing; add windows or gates"
type ClusterOverride struct {
	// Clusters are named as in the waves.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=500
	Clusters []string `json:"clusters"`

	// Windows stand in place of the policy's.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	Windows []Window `json:"windows,omitempty"`

	// Gates stand in place of the policy's.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	Gates []Gate `json:"gates,omitempty"`
}

// RolloutStatus is what the operator last saw of a Rollout's latest run.
type RolloutStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, which holds while no run is unfinished or has failed, and Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Run is the latest run's number, counted from 1.
	Run int32 `json:"run,omitempty"`

	// Began is when that run began.
	Began *metav1.Time `json:"began,omitempty"`

	// Finished is when it ended.
	Finished *metav1.Time `json:"finished,omitempty"`

	// NextRun is the schedule's next time.
	NextRun *metav1.Time `json:"nextRun,omitempty"`

	// Wave is the one that is under way.
	Wave string `json:"wave,omitempty"`

	// Nodes counts the run's nodes.
	// +optional
	Nodes int32 `json:"nodes"`

	// Done counts those that are updated, or needed no update.
	// +optional
	Done int32 `json:"done"`

	// Waiting says what the run waits for, if anything.
	Waiting string `json:"waiting,omitempty"`

	// Clusters says how far each cluster is.
	Clusters []ClusterStatus `json:"clusters,omitempty"`

	// Blockers are the first 20 things that keep nodes from being drained.
	Blockers []Blocker `json:"blockers,omitempty"`
}

// ClusterStatus is one cluster's part in a run.
type ClusterStatus struct {
	// Name is as in the waves.
	Name string `json:"name"`

	// Phase is one of pending, rolling, postponed, blocked, unreachable, failed, done, undoing and undone.
	Phase string `json:"phase"`

	// Message gives the cause of that phase.
	Message string `json:"message,omitempty"`
}

// Paused reports whether the operator is to leave the Rollout alone.
func (r *Rollout) Paused() bool { return r.Annotations[PausedAnnotation] == "true" }
