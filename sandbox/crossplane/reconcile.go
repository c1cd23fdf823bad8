package crossplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
)

// round is one reconciliation.
type round struct {
	*Controller
	// stored is the object as the API server has it, object as it is to be, and n the reading of that.
	stored, object *unstructured.Unstructured
	n              *NodePool
}

// reconcile returns only the API server's errors. The others go into Synced.
func (c *Controller) reconcile(ctx context.Context, object *unstructured.Unstructured) error {
	n, err := decode(object)
	if err != nil {
		return err
	}
	r := &round{Controller: c, stored: object.DeepCopy(), object: object, n: n}
	synced := metav1.Condition{Type: "Synced", Status: metav1.ConditionTrue, Reason: "ReconcileSuccess"}
	if n.Annotations[Paused] == "true" {
		synced.Status, synced.Reason = metav1.ConditionFalse, "ReconcilePaused"
	} else if err := r.act(ctx); apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
		return err
	} else if err != nil {
		synced.Status, synced.Reason, synced.Message = metav1.ConditionFalse, "ReconcileError", err.Error()
	}
	if !c.Early {
		synced.ObservedGeneration = r.object.GetGeneration()
	}
	meta.SetStatusCondition(&r.n.Status.Conditions, synced)
	if r.object.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&r.n.Status); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(r.object.Object["status"], r.stored.Object["status"]) {
		_, err = c.nodePools().UpdateStatus(ctx, r.object, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}

// save writes the object's spec and metadata, if they have changed.
func (r *round) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(r.object, r.stored) {
		return nil
	}
	saved, err := r.nodePools().Update(ctx, r.object, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}
	status := r.n.Status
	r.stored, r.object = saved, saved.DeepCopy()
	r.n, err = decode(saved)
	r.n.Status = status
	return err
}

func (r *round) annotate(key, value string) {
	annotations := r.object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	r.object.SetAnnotations(annotations)
}

func (r *round) act(ctx context.Context) error {
	deleted, marks := r.n.DeletionTimestamp != nil, r.n.Annotations
	switch policies := r.n.Spec.ManagementPolicies; {
	case len(policies) > 0 && !slices.Equal(policies, []string{"*"}):
		return errors.New("spec.managementPolicies is set to a value that is not supported while the feature is not enabled")
	case deleted && r.n.Spec.DeletionPolicy == "Orphan":
		return r.release(ctx)
	case marks[createPending] > max(marks[createSucceeded], marks[createFailed]):
		return errors.New("cannot determine creation result - remove the " + createPending + " annotation if it is safe to proceed")
	case !deleted:
		r.object.SetFinalizers([]string{finalizer})
		if err := r.resolve(ctx); err != nil {
			return fmt.Errorf("cannot resolve references: %s", err.Error())
		}
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	live, err := r.find(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("observe failed: %w", err)
	case live == nil && deleted:
		return r.release(ctx)
	case live == nil:
		return r.create(ctx)
	}
	first := r.n.Status.AtProvider.K8sVersion
	if r.n.Status.observe(live); r.Early && first != "" {
		r.n.Status.AtProvider.K8sVersion = first
	}
	if deleted {
		return r.destroy(ctx, live)
	}
	if err := r.initialiseLate(ctx, live); err != nil {
		return err
	}
	return r.update(ctx, live)
}

func (r *round) release(ctx context.Context) error {
	r.object.SetFinalizers(nil)
	return r.save(ctx)
}

// initialiseLate fills in an empty window, and overwrites the server type whatever it says.
func (r *round) initialiseLate(ctx context.Context, live *livePool) error {
	stated, picked := r.n.Spec.ForProvider.Window, live.Properties.Window
	window := map[string]string{"dayOfTheWeek": cmp.Or(stated.Day, picked.Day), "time": cmp.Or(stated.Time, picked.Time)}
	return errors.Join(
		unstructured.SetNestedStringMap(r.object.Object, window, "spec", "forProvider", "maintenanceWindow"),
		unstructured.SetNestedField(r.object.Object, live.Properties.ServerType, "spec", "forProvider", "serverType"),
		r.save(ctx),
	)
}

// stamp sorts as text in the order of time.
func stamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z") }

func (r *round) create(ctx context.Context) error {
	properties, err := r.wanted(ctx)
	if err = cmp.Or(err, r.checkCluster(ctx)); err != nil {
		return fmt.Errorf("create failed: %w", err)
	}
	// This write fails for a stale copy, which would otherwise create a second pool.
	r.annotate(createPending, stamp())
	if err := r.save(ctx); err != nil {
		return err
	}
	var made livePool
	failure := r.call(ctx, http.MethodPost, r.poolsPath(), body{"properties": properties}, &made)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		fresh, err := r.nodePools().Get(ctx, r.n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if r.stored, r.object = fresh, fresh.DeepCopy(); failure != nil {
			r.annotate(createFailed, stamp())
		} else {
			r.annotate(createSucceeded, stamp())
			r.annotate(ExternalName, made.ID)
		}
		return r.save(ctx)
	})
	if r.n.Status.setReady("Creating"); err == nil && failure != nil {
		return fmt.Errorf("create failed: %w", failure)
	}
	return err
}

func (r *round) update(ctx context.Context, live *livePool) error {
	wanted, err := r.wanted(ctx)
	if err != nil || live.busy() || upToDate(wanted, live.Properties) {
		return err
	}
	if err = r.checkCluster(ctx); err == nil {
		err = r.call(ctx, http.MethodPut, r.poolsPath()+"/"+live.ID, body{"properties": r.updateOf(wanted)}, nil)
	}
	if err != nil {
		return fmt.Errorf("update failed: %w", err)
	}
	r.n.Status.AtProvider.State = "UPDATING"
	return nil
}

func (r *round) destroy(ctx context.Context, live *livePool) error {
	err := r.checkCluster(ctx)
	switch state := live.Metadata.State; {
	case err != nil, state == "DESTROYING", state == "TERMINATED":
	case state == "DEPLOYING":
		err = errors.New("the node pool is still DEPLOYING")
	default:
		err = r.call(ctx, http.MethodDelete, r.poolsPath()+"/"+live.ID, nil, nil)
	}
	if r.n.Status.setReady("Deleting"); err != nil {
		return fmt.Errorf("delete failed: %w", err)
	}
	return nil
}
