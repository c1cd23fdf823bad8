package view

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

type verdict uint8

const (
	unasked verdict = iota
	selected
	passedOver
)

// Selection is the nodes that a node selector and a required node affinity admit. Flocks that
// ask for the same share one, which matches each node once. A nil Selection admits every node.
type Selection struct {
	view     *View
	key      string
	users    int
	required nodeaffinity.RequiredNodeAffinity
	verdicts []verdict
}

// Selection returns the nodes that the flock's pods ask for.
func (f *Flock) Selection() *Selection {
	var required *corev1.NodeSelector
	if a := f.Needs.Affinity; a != nil && a.NodeAffinity != nil {
		required = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if f.selection != nil || required == nil && len(f.Needs.NodeSelector) == 0 {
		return f.selection
	}
	key := labels.Set(f.Needs.NodeSelector).String() + " " + required.String()
	s := f.view.selections[key]
	if s == nil {
		s = &Selection{view: f.view, key: key, required: nodeaffinity.NewRequiredNodeAffinity(f.Needs.NodeSelector, f.Needs.Affinity)}
	}
	// Nothing would ever release the selection of a flock outside the View.
	if len(f.presence) > 0 {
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

// Has reports whether the node at this place in View.Nodes is selected.
func (s *Selection) Has(node int) bool {
	return s == nil || s.has(node)
}

func (s *Selection) has(node int) bool {
	if s.verdicts == nil || s.verdicts[node] == unasked {
		s.ask(node)
	}
	return s.verdicts[node] == selected
}

func (s *Selection) ask(place int) {
	if s.verdicts == nil {
		s.verdicts = make([]verdict, len(s.view.nodes))
	}
	var subject corev1.Node
	subject.Name, subject.Labels = s.view.nodes[place].Name, s.view.nodes[place].Labels
	s.verdicts[place] = passedOver
	// Like the scheduler, let a malformed term match nothing.
	if matches, _ := s.required.Match(&subject); matches {
		s.verdicts[place] = selected
	}
}
