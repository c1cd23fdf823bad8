package rollout

// Offer is what a node offers to pods.
type Offer struct {
	// Allocatable holds CPU in thousandths, and the other resources in their own units.
	Allocatable map[string]int64 `json:"allocatable,omitempty"`
	// Taints holds the keys of the taints that keep pods away.
	Taints []string `json:"taints,omitempty"`
	// Labels holds those that its pods select.
	Labels map[string]string `json:"labels,omitempty"`
}
