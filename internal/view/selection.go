package view

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

type match uint8

const (
	unchecked match = iota
	selected
	notSelected
)

// Selection is the nodes that a node selector and a required node affinity admit. Pod groups that
// ask for the same share one, which matches each node once. A nil Selection admits every node.
type Selection struct {
	view     *View
	key      string
	users    int
	required nodeaffinity.RequiredNodeAffinity
	matches  []match
}

// Selection returns the nodes that the group's pods may run on.
func (f *PodGroup) Selection() *Selection {
	required := f.Needs.NodeAffinity().RequiredDuringSchedulingIgnoredDuringExecution
	if f.selection != nil || required == nil && len(f.Needs.NodeSelector) == 0 {
		return f.selection
	}
	key := labels.Set(f.Needs.NodeSelector).String() + " " + required.String()
	s := f.view.selections[key]
	if s == nil {
		s = &Selection{view: f.view, key: key, required: nodeaffinity.NewRequiredNodeAffinity(f.Needs.NodeSelector, f.Needs.Affinity)}
	}
	// Only a group in the View ever releases its selection, so no other is cached.
	if len(f.counts) > 0 {
		f.selection, f.view.selections[key] = s, s
		s.users++
	}
	return s
}

func (v *View) release(s *Selection) {
	if s == nil {
		return
	}
	if s.users--; s.users == 0 {
		delete(v.selections, s.key)
	}
}

// Has reports whether the node at this index in View.Nodes is selected.
func (s *Selection) Has(node int) bool {
	return s == nil || s.has(node)
}

func (s *Selection) has(index int) bool {
	if s.matches == nil {
		s.matches = make([]match, len(s.view.nodes))
	}
	if s.matches[index] == unchecked {
		s.matches[index] = notSelected
		// Like the scheduler, let a malformed term match nothing.
		if matches, _ := s.required.Match(s.view.nodes[index].Stub()); matches {
			s.matches[index] = selected
		}
	}
	return s.matches[index] == selected
}

// Stub returns a Node with only the name and the labels, which is all that node selectors read.
func (n *Node) Stub() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}
