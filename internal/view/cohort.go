package view

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// cohort is the pods of one namespace that have the same labels. A selector is matched
// once for all of them.
type cohort struct {
	// key holds the namespace and the labels in canonical form.
	key       Key
	labels    map[string]string
	pods      []*Pod
	flocks    []*PodGroup
	unhealthy []*Pod
	budgets   []*DisruptionBudget
	startup   time.Duration
	timed     int
}

// anchor is a label that every pod matching some selector must have. Without a key, it is
// the whole namespace.
type anchor struct{ namespace, key, value string }

// anchorsOf returns anchors such that a matching pod has exactly one of them.
func anchorsOf(namespace string, selector labels.Selector) []anchor {
	if choices := anchorChoices(namespace, selector); len(choices) > 0 {
		return choices[0]
	}
	return []anchor{{namespace: namespace}}
}

func anchorChoices(namespace string, selector labels.Selector) [][]anchor {
	requirements, _ := selector.Requirements()
	var choices [][]anchor
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		var anchors []anchor
		for _, value := range r.Values().List() {
			anchors = append(anchors, anchor{namespace, r.Key(), value})
		}
		choices = append(choices, anchors)
	}
	return choices
}

func (v *View) anchorsOfCohort(c *cohort) []anchor {
	anchors := c.appendAnchors(nil, c.key.Namespace)
	if v.acrossNamespaces {
		anchors = c.appendAnchors(anchors, everyNamespace)
	}
	return anchors
}

func (c *cohort) appendAnchors(anchors []anchor, namespace string) []anchor {
	anchors = append(slices.Grow(anchors, len(c.labels)+1), anchor{namespace: namespace})
	for key, value := range c.labels {
		anchors = append(anchors, anchor{namespace, key, value})
	}
	return anchors
}

func (v *View) anchorAt(a anchor, c *cohort) {
	if v.cohortsByAnchor[a] == nil {
		v.cohortsByAnchor[a] = map[*cohort]struct{}{}
	}
	v.cohortsByAnchor[a][c] = struct{}{}
}

// anchorAcrossNamespaces doubles the index, so it waits for the first selector that needs it.
func (v *View) anchorAcrossNamespaces() {
	if v.acrossNamespaces {
		return
	}
	v.acrossNamespaces = true
	for _, c := range v.cohorts {
		for _, a := range c.appendAnchors(nil, everyNamespace) {
			v.anchorAt(a, c)
		}
	}
}

// candidates yields the cohorts of a namespace that have one of the rarest choice of anchors.
func (v *View) candidates(namespace string, choices [][]anchor) iter.Seq[*cohort] {
	return func(yield func(*cohort) bool) {
		for _, a := range v.rarest(namespace, choices) {
			for c := range v.cohortsByAnchor[anchor{namespace, a.key, a.value}] {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func (v *View) rarest(namespace string, choices [][]anchor) []anchor {
	switch len(choices) {
	case 0:
		return []anchor{{}}
	case 1:
		return choices[0]
	}
	var rarest []anchor
	fewest := math.MaxInt
	for _, anchors := range choices {
		count := 0
		for _, a := range anchors {
			count += len(v.cohortsByAnchor[anchor{namespace, a.key, a.value}])
		}
		if count < fewest {
			rarest, fewest = anchors, count
		}
	}
	return rarest
}

func (v *View) cohortsMatching(namespace string, selector labels.Selector) []*cohort {
	var matching []*cohort
	for c := range v.candidates(namespace, anchorChoices(namespace, selector)) {
		if selector.Matches(labels.Set(c.labels)) {
			matching = append(matching, c)
		}
	}
	slices.SortFunc(matching, compareCohorts)
	return matching
}

// PodsMatching yields the pods of a namespace that selector matches, in a fixed order.
func (v *View) PodsMatching(namespace string, selector labels.Selector) iter.Seq[*Pod] {
	return podsOf(v.cohortsMatching(namespace, selector), allPods)
}

// cohortFor finds or makes the cohort of a pod.
func (v *View) cohortFor(pod *Pod) *cohort {
	// A changed copy of a pod, or a replica made from one, still points at its cohort.
	if f := pod.flock; f != nil && f.cohort.describes(pod) {
		if known := v.cohorts[f.cohort.key]; known != nil {
			return known
		}
	}
	key := Key{pod.Namespace, labels.Set(pod.Labels).String()}
	if known := v.cohorts[key]; known != nil {
		return known
	}
	c := &cohort{key: key, labels: pod.Labels}
	v.cohorts[key] = c
	for _, a := range v.anchorsOfCohort(c) {
		v.anchorAt(a, c)
		for _, budget := range v.budgetsByAnchor[a] {
			if budget.Selector.Matches(labels.Set(c.labels)) {
				link(c, budget)
			}
		}
	}
	return c
}

func (v *View) dropIfEmpty(c *cohort) {
	if len(c.pods) > 0 {
		return
	}
	delete(v.cohorts, c.key)
	for _, a := range v.anchorsOfCohort(c) {
		if delete(v.cohortsByAnchor[a], c); len(v.cohortsByAnchor[a]) == 0 {
			delete(v.cohortsByAnchor, a)
		}
	}
	for _, budget := range c.budgets {
		budget.cohorts = without(budget.cohorts, c)
	}
}

func (c *cohort) count(pod *Pod) {
	if !pod.Healthy() {
		c.unhealthy = insertPod(c.unhealthy, pod)
	}
	if pod.Startup > 0 {
		c.startup, c.timed = c.startup+pod.Startup, c.timed+1
	}
}

func (c *cohort) uncount(pod *Pod) {
	if !pod.Healthy() {
		c.unhealthy = removePod(c.unhealthy, pod)
	}
	if pod.Startup > 0 {
		c.startup, c.timed = c.startup-pod.Startup, c.timed-1
	}
}

func compareCohorts(a, b *cohort) int { return cmp.Compare(a.key.Name, b.key.Name) }

func allPods(c *cohort) []*Pod       { return c.pods }
func unhealthyPods(c *cohort) []*Pod { return c.unhealthy }

func podsOf(cohorts []*cohort, list func(*cohort) []*Pod) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, c := range cohorts {
			for _, pod := range list(c) {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}

func removeFrom[K, T comparable](index map[K][]T, key K, item T) {
	if index[key] = without(index[key], item); len(index[key]) == 0 {
		delete(index, key)
	}
}
