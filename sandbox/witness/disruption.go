package witness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// disruption holds PodDisruptionBudgets to their minimums. It counts healthy pods itself, since
// a budget's own count lags and can skip a brief dip.
type disruption struct {
	budgets         map[types.UID]*podBudget
	found           []*Shortfall
	onlyDisruptions bool
}

type podBudget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	// doubtful are shortfalls from plain deletions. A workload that scales down deletes its pod
	// before the budget's minimum follows, which excuses them.
	doubtful []*Shortfall
}

func (b *podBudget) covers(pod *corev1.Pod) bool {
	return pod.Namespace == b.Namespace && b.selector.Matches(labels.Set(pod.Labels))
}

func (d *disruption) budgetChanged(pdb *policyv1.PodDisruptionBudget, deleted bool) {
	if deleted {
		delete(d.budgets, pdb.UID)
		return
	}
	b := d.budgets[pdb.UID]
	if b == nil {
		b = &podBudget{}
		d.budgets[pdb.UID] = b
	}
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the Eviction API reads such a budget
	}
	b.PodDisruptionBudget, b.selector = pdb, selector
	d.found = slices.DeleteFunc(d.found, func(s *Shortfall) bool {
		return slices.Contains(b.doubtful, s) && s.Healthy >= int(pdb.Status.DesiredHealthy)
	})
}

func (d *disruption) lost(pod *corev1.Pod, plainDeletion bool, pods map[types.UID]*corev1.Pod) {
	for _, b := range d.budgets {
		if !b.covers(pod) {
			continue
		}
		s := &Shortfall{Budget: qualified(b), Pod: qualified(pod), Minimum: int(b.Status.DesiredHealthy)}
		for _, other := range pods {
			if b.covers(other) && healthy(other) {
				s.Healthy++
			}
		}
		if s.Healthy >= s.Minimum {
			continue
		}
		d.found = append(d.found, s)
		if plainDeletion {
			b.doubtful = append(b.doubtful, s)
		}
	}
}

// gained ends the doubt: a workload that replaces its pods was not scaling down.
func (d *disruption) gained(pod *corev1.Pod) {
	for _, b := range d.budgets {
		if b.covers(pod) {
			b.doubtful = nil
		}
	}
}

func (d *disruption) shortfalls() []Shortfall {
	var all []Shortfall
	for _, s := range d.found {
		all = append(all, *s)
	}
	return all
}
