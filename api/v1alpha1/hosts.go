package v1alpha1

// HostsPool is a group of an Ansible inventory. Its size is the group's.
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
}
