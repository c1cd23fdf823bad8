package view

// Capacity is what a node offers to pods.
type Capacity struct {
	// Allocatable holds CPU in thousandths, and the other resources in their own units.
	Allocatable map[string]int64 `json:"allocatable,omitempty"`
	// Devices counts those in its ResourceSlices.
	Devices int `json:"devices,omitempty"`
	// Taints holds the keys of the taints that keep pods away.
	Taints []string `json:"taints,omitempty"`
	// Labels holds those that its pods select.
	Labels map[string]string `json:"labels,omitempty"`
	// InstanceType tells a successor that is meant to be smaller from a broken one.
	InstanceType string `json:"instanceType,omitempty"`
}

// TiedPods is some pods of one workload that can run only on their node.
type TiedPods struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pods      int    `json:"pods"`
}

// Workload names the owner of the pods.
func (a TiedPods) Workload() Workload {
	return Workload{Kind: a.Kind, Key: Key{Namespace: a.Namespace, Name: a.Name}}
}
