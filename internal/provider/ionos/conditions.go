package ionos

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

func (r *resource) condition(kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(r.Status.Conditions, kind), metav1.Condition{Status: metav1.ConditionUnknown})
}

// synced is the zero condition until the controller has seen the resource as it is now. Up to
// v1.1.12 the condition has no generation, and only the pool itself shows what has been sent.
func (r *resource) synced() metav1.Condition {
	if synced := r.condition("Synced"); synced.ObservedGeneration == r.Generation || synced.ObservedGeneration == 0 {
		return synced
	}
	return metav1.Condition{}
}

// addResource adds what Crossplane has to say of a pool.
func (c *cluster) addResource(o *pool.Observed, e *entry) {
	r, d := e.resource, detailsOf(o)
	if r == nil {
		o.Settings = append(o.Settings, pool.Setting{Field: viaField, Value: v1alpha1.ViaAPI})
		return
	}
	spec := o.Spec.IONOS
	spec.Via, o.Spec.DeletionPolicy, spec.KeepTaints, o.Spec.Taints = v1alpha1.ViaCrossplane, cmp.Or(r.Spec.DeletionPolicy, "Delete"), len(o.Taints) > 0, nil
	spec.Crossplane = &v1alpha1.CrossplaneResource{Name: r.Name, ProviderConfig: cmp.Or(r.Spec.ProviderConfigRef.Name, defaultProviderConfig)}
	d.owner, d.paused = "NodePool "+r.Name, r.suspended()
	o.Settings = append(o.Settings, resourceSettings(&o.Spec, enumerate(e.futilities()))...)
	d.facts = append(d.facts, pool.Fact{Name: "NODEPOOL", Value: r.Name},
		pool.Fact{Name: "XP READY", Value: string(r.condition("Ready").Status)}, pool.Fact{Name: "XP SYNCED", Value: string(r.condition("Synced").Status)})
	if o.Bounds != nil {
		o.Surge = &pool.Headroom{Limit: "the autoscaling range, as far as Crossplane can use it,"}
	}
	if owner := metav1.GetControllerOf(r); owner != nil {
		d.frozen = fmt.Sprintf("%s %s composes %s, and would undo any edit; change that instead", owner.Kind, owner.Name, d.owner)
	}
	if d.unsynced = e.unsynced(); r.paused() {
		if !r.suspended() {
			d.frozen = fmt.Sprintf("%s is paused; remove its annotation %s first", d.owner, pausedKey)
		}
		return
	}
	o.Waiting = cmp.Or(o.Waiting, d.unsynced, e.unready())
	// What Crossplane is yet to send would lock the pool.
	d.locked = d.locked || e.live != nil && d.unsynced != "" && r.synced().Reason != "ReconcileError" && len(e.futilities()) == 0

	var trouble string
	if synced := r.synced(); synced.Reason == "ReconcileError" {
		trouble = strings.TrimSpace(synced.Message)
		o.Messages = append(o.Messages, "Crossplane says: "+trouble)
	}
	// A locked pool or a busy cluster makes Crossplane fail until that ends.
	if d.locked || strings.Contains(trouble, "ACTIVE") || strings.Contains(trouble, "DEPLOYING") {
		trouble = ""
	}
	if c.failingFor(r, trouble != "") > c.config.Patience {
		o.Failure = cmp.Or(o.Failure, fmt.Sprintf("Crossplane keeps failing on %s: %s; mend that, then run the command again", d.owner, trouble))
	}
}

// unsynced says what Crossplane is yet to do. Synced alone means only that IONOS accepted a call.
func (e *entry) unsynced() string {
	subject, synced := "NodePool "+e.resource.Name, e.resource.synced()
	switch {
	case e.resource.paused():
		return subject + " to be unpaused"
	case synced.Type == "":
		return "Crossplane to read " + subject
	case synced.Status != metav1.ConditionTrue:
		return fmt.Sprintf("%s to be Synced (%s)", subject, cmp.Or(synced.Message, synced.Reason))
	case e.live == nil:
		return "Crossplane to create the pool of " + subject
	}
	if missing := differences(e.live.Properties, e.properties()); len(missing) > 0 {
		return fmt.Sprintf("Crossplane to send the %s of %s", strings.Join(missing, " and "), subject)
	}
	return ""
}

// unready goes by the status too, as Ready has no generation and may tell of the time before an edit.
// The status's version is of no use, as up to v1.1.17 it is set only once.
func (e *entry) unready() string {
	subject, at, ready, p := "NodePool "+e.resource.Name, e.resource.Status.AtProvider, e.resource.condition("Ready"), e.properties()
	switch {
	case ready.Status != metav1.ConditionTrue:
		return fmt.Sprintf("%s to be Ready (%s)", subject, cmp.Or(ready.Reason, "no condition yet"))
	case phaseOf(at.State) != resting, ptr.Deref(at.NodeCount, p.NodeCount) != p.NodeCount && !p.Bounds.on():
		return "the status of " + subject + " to show the pool as it is"
	}
	return ""
}

// failingFor returns how long this generation of a resource has been failing.
func (c *cluster) failingFor(r *resource, failing bool) time.Duration {
	key := fmt.Sprint(r.Name, "/", r.Generation)
	if !failing {
		c.failingSince.Delete(key)
		return 0
	}
	since, _ := c.failingSince.LoadOrStore(key, time.Now())
	return time.Since(since.(time.Time))
}
