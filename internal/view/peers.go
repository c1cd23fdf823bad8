package view

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// everyNamespace anchors the selectors that choose their namespaces by label.
const everyNamespace = "*"

// PodSelector selects pods by their labels and their namespace.
type PodSelector struct {
	selector   labels.Selector
	choices    [][]anchor
	namespaces []string
	// namespaceSelector adds to namespaces; it may be nil.
	namespaceSelector labels.Selector
}

func peersIn(selector labels.Selector, namespaces ...string) *PodSelector {
	return &PodSelector{selector: selector, choices: anchorChoices("", selector), namespaces: namespaces}
}

// ParseSelector lets a malformed selector match nothing, as the API server does when it evicts.
func ParseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// Empty reports whether the label selector is empty.
func (p *PodSelector) Empty() bool { return p.selector.Empty() }

// scope returns the namespaces under which the selected pods are anchored.
func (p *PodSelector) scope() []string {
	if p.namespaceSelector != nil {
		return []string{everyNamespace}
	}
	return p.namespaces
}

// SelectedBy reports whether the pods of a flock are among peers.
func (f *PodGroup) SelectedBy(peers *PodSelector) bool {
	return f.view.inScope(peers, f.Namespace) && peers.selector.Matches(labels.Set(f.Labels))
}

func (v *View) inScope(peers *PodSelector, namespace string) bool {
	if slices.Contains(peers.namespaces, namespace) {
		return true
	}
	return peers.namespaceSelector != nil && peers.namespaceSelector.Matches(v.namespaceLabels(namespace))
}

// AppendPodGroups appends the flocks of the View that are among peers, in no fixed order.
func (v *View) AppendPodGroups(flocks []*PodGroup, peers *PodSelector) []*PodGroup {
	if peers.namespaceSelector != nil {
		v.anchorAcrossNamespaces()
	}
	for _, namespace := range peers.scope() {
		for c := range v.candidates(namespace, peers.choices) {
			if v.inScope(peers, c.key.Namespace) && peers.selector.Matches(labels.Set(c.labels)) {
				flocks = append(flocks, c.flocks...)
			}
		}
	}
	return flocks
}

// SpreadSelector returns the pods that the i-th of the flock's topology spread constraints counts.
func (f *PodGroup) SpreadSelector(i int) *PodSelector {
	if f.spread == nil {
		for _, constraint := range f.Needs.Spread {
			own := labels.Set{}
			for _, key := range constraint.MatchLabelKeys {
				if value, has := f.Labels[key]; has {
					own[key] = value
				}
			}
			same, _ := labels.SelectorFromValidatedSet(own).Requirements()
			f.spread = append(f.spread, peersIn(ParseSelector(constraint.LabelSelector).Add(same...), f.Namespace))
		}
	}
	return f.spread[i]
}

// SiblingSelector returns the pods that have the flock's labels, but for those that tell the pods of a
// StatefulSet apart. It stands in for the selector of their controller.
func (f *PodGroup) SiblingSelector() *PodSelector {
	if f.siblings == nil {
		shared := maps.Clone(f.Labels)
		delete(shared, appsv1.StatefulSetPodNameLabel)
		delete(shared, appsv1.PodIndexLabel)
		delete(shared, appsv1.StatefulSetRevisionLabel)
		f.siblings = peersIn(labels.SelectorFromValidatedSet(shared), f.Namespace)
	}
	return f.siblings
}
