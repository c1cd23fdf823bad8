package rollout

import "strings"

// RebootMode says when a host is rebooted.
type RebootMode string

// The modes. Without one a host is left running.
const (
	RebootAlways     RebootMode = "Always"
	RebootIfRequired RebootMode = "IfRequired"
)

// HostUpdate is what is done as root on each drained node, in this order.
type HostUpdate struct {
	// Kubernetes is the version to upgrade to, without a v.
	Kubernetes string     `json:"kubernetes,omitempty"`
	Packages   bool       `json:"packages,omitempty"`
	Run        string     `json:"run,omitempty"`
	Reboot     RebootMode `json:"reboot,omitempty"`
}

// IsZero reports whether there is nothing to do.
func (h HostUpdate) IsZero() bool { return h == HostUpdate{} }

// Unconditional reports whether every node needs the update, whatever its state.
func (h HostUpdate) Unconditional() bool { return h.Run != "" || h.Reboot == RebootAlways }

// Verb describes the update in words that precede the nodes' names.
func (h HostUpdate) Verb() string {
	var verbs []string
	if h.Kubernetes != "" {
		verbs = append(verbs, "upgrade to Kubernetes "+h.Kubernetes)
	}
	if h.Packages {
		verbs = append(verbs, "patch")
	}
	if h.Run != "" {
		verbs = append(verbs, "run the script on")
	}
	if h.Reboot == RebootAlways || len(verbs) == 0 {
		verbs = append(verbs, "reboot")
	} else if h.Reboot == RebootIfRequired {
		verbs = append(verbs, "reboot if required")
	}
	return strings.Join(verbs, ", then ")
}

// Conditional reports whether each node says itself if it needs the operation. Repeating such a one does no harm.
func (o *Operation) Conditional() bool {
	return o.When != "" || !o.Host.IsZero() && !o.Host.Unconditional()
}
