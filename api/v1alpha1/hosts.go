package v1alpha1

// HostsPool is a group of an Ansible inventory. Its size is the group's.
// +kubebuilder:validation:XValidation:rule="!(has(self.expect) && has(self.reboot) && self.reboot)",fieldPath=".expect",message="reboot is set too; leave one out"
type HostsPool struct {
	// Inventory is the path of an INI or YAML inventory, or of a folder of them, relative to the Pool's file.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Inventory string `json:"inventory"`

	// Group is the inventory's name for the pool.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Group string `json:"group"`

	// UpdateCommand is what a rollout runs on each drained host, with sh and as root. POOLWRIGHT_NODE names the node.
	UpdateCommand string `json:"updateCommand,omitempty"`

	// Reboot makes a rollout reboot each host after the command, and wait for its new boot id.
	Reboot bool `json:"reboot,omitempty"`

	// Expect is exit if the command itself waits for all that it starts. Without it or reboot, each node
	// stays in flight until it has a new boot id or has stayed up for 75 seconds.
	// +kubebuilder:validation:Enum=exit
	Expect string `json:"expect,omitempty"`
}
