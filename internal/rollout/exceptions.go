package rollout

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/view"
)

// Exception is a policy's exception, with its selector parsed.
type Exception struct {
	v1alpha1.Exception
	selector labels.Selector
}

// NewException parses an exception.
func NewException(stated v1alpha1.Exception) (Exception, error) {
	selector, err := labels.Parse(stated.Selector)
	return Exception{stated, selector}, err
}

// Matches reports whether the exception is for an object of this namespace and these labels.
func (e *Exception) Matches(namespace string, set map[string]string) bool {
	return (e.Namespace == "" || e.Namespace == namespace) && e.selector.Matches(labels.Set(set))
}

// permissions is what a drain may do to one pod.
type permissions struct {
	allowPending, deleteEmptyDirData, deleteUnmanagedPods bool
	onDrainTimeout                                        v1alpha1.DrainTimeoutAction
	// budgetOpens is nil unless an exception states it.
	budgetOpens *bool
}

func (p permissions) forces() bool { return p.onDrainTimeout == v1alpha1.DrainTimeoutForce }

func (p *Policy) permissionsOf(pod *view.Pod) permissions {
	for i := range p.Exceptions {
		if e := &p.Exceptions[i]; e.Matches(pod.Namespace, pod.Labels) {
			return permissions{
				ptr.Deref(e.AllowPending, p.AllowPending), ptr.Deref(e.DeleteEmptyDirData, p.DeleteEmptyDirData),
				ptr.Deref(e.DeleteUnmanagedPods, p.DeleteUnmanagedPods), cmp.Or(e.OnDrainTimeout, p.OnDrainTimeout), e.BudgetOpens,
			}
		}
	}
	return permissions{p.AllowPending, p.DeleteEmptyDirData, p.DeleteUnmanagedPods, p.OnDrainTimeout, nil}
}

// MayDelete reports whether a local volume may be destroyed with its machine.
func (p *Policy) MayDelete(v *view.View, volume view.LocalVolume) bool {
	claim := volume.Claim
	for i := range p.Exceptions {
		e := &p.Exceptions[i]
		if e.Matches(claim.Namespace, v.VolumeClaims[claim].Labels) || e.selectsUserOf(v, claim) {
			return ptr.Deref(e.DeleteLocalVolumes, p.DeleteLocalVolumes)
		}
	}
	return p.DeleteLocalVolumes
}

func (e *Exception) selectsUserOf(v *view.View, claim view.Key) bool {
	mounts := func(pod *view.Pod) bool { return slices.Contains(pod.Needs.VolumeClaims, claim.Name) }
	return (e.Namespace == "" || e.Namespace == claim.Namespace) && slices.ContainsFunc(slices.Collect(v.PodsMatching(claim.Namespace, e.selector)), mounts)
}
