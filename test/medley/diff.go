package medley

import (
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/view"
)

// Diff describes how the objects of two Views differ; it is empty if they are the same.
func Diff(want, got *view.View) string {
	return cmp.Diff(contentsOf(want), contentsOf(got),
		cmp.FilterValues(notSelectors, cmpopts.EquateEmpty()),
		cmpopts.IgnoreUnexported(view.Node{}, view.Pod{}, view.DisruptionBudget{}, view.DeviceSlice{}),
		cmp.Transformer("selector", meaningOf),
	)
}

// meaningOf leaves out the order and repetition of a selector's values.
func meaningOf(s labels.Selector) []string {
	requirements, selects := s.Requirements()
	meaning := []string{fmt.Sprint("can match: ", selects)}
	for _, r := range requirements {
		meaning = append(meaning, fmt.Sprint(r.Key(), " ", r.Operator(), " ", r.Values().List()))
	}
	return meaning
}

// notSelectors keeps EquateEmpty off the empty selector, which is a slice.
func notSelectors(a, _ any) bool {
	_, isSelector := a.(labels.Selector)
	return !isSelector
}

type contents struct {
	view.Objects
	// HasUpdateConfig tells an empty ConfigMap from none.
	HasUpdateConfig bool
	Nodes           []*view.Node
	Pods            []*view.Pod
	Budgets         map[view.Key]*view.DisruptionBudget
}

func contentsOf(v *view.View) contents {
	c := contents{v.Objects, v.UpdateConfig != nil, v.Nodes(), slices.SortedFunc(v.Pods(), view.ComparePods), map[view.Key]*view.DisruptionBudget{}}
	// It tells where a View comes from, and nothing of the cluster.
	c.Offline = false
	for _, budget := range v.Budgets() {
		c.Budgets[budget.Key] = budget
	}
	return c
}
