package rollout

// Awaited is some pods of one workload that can run only on their node.
type Awaited struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pods      int    `json:"pods"`
}
