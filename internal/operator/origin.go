package operator

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
)

const (
	crdName    = "pools.poolwright.dev"
	notCreated = "this Pool did not create it"
)

// origin is what a Pool's CreatedAnnotation says.
type origin struct {
	// created is set from just before the call that creates the pool, and id once the provider shows it.
	created bool
	id      string
}

// originOf ignores an annotation that came with a copy or a backup of another Pool.
func originOf(p *v1alpha1.Pool) origin {
	uid, id, _ := strings.Cut(p.Annotations[v1alpha1.CreatedAnnotation], "/")
	if uid != string(p.UID) {
		return origin{}
	}
	return origin{created: true, id: id}
}

func (o origin) pending() bool { return o.created && o.id == "" }

func exists(seen engine.PoolStatus) bool {
	return seen.State != engine.StateAbsent && seen.State != engine.StateDeleting
}

// recordCreation comes before the call, so that an operator that dies during it still knows the pool as its own.
func (p *syncer) recordCreation(ctx context.Context) error {
	p.creating, p.createdByOthers = true, false
	return p.edit(ctx, func(stored *v1alpha1.Pool) bool {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, v1alpha1.CreatedAnnotation, string(stored.UID))
		return true
	})
}

// settleCreation ties a recorded creation to the pool that was last seen. If there is none it takes
// the record back, as a pool that appears later may be anyone's.
func (p *syncer) settleCreation(ctx context.Context) error {
	ours := exists(p.seen) && !p.createdByOthers
	if !p.creating && !originOf(p.pool).pending() || ours && p.seen.ID == "" {
		return nil
	}
	err := p.edit(ctx, func(stored *v1alpha1.Pool) bool {
		switch {
		case !originOf(stored).pending():
			return false
		case ours:
			stored.Annotations[v1alpha1.CreatedAnnotation] += "/" + p.seen.ID
		default:
			delete(stored.Annotations, v1alpha1.CreatedAnnotation)
		}
		return true
	})
	p.creating = p.creating && err != nil
	return err
}

// reasonToLeave says why the pool of a deleted Pool with no deletionPolicy keeps running, or returns "".
// Unreached is why its cluster cannot be asked, if it cannot.
func (p *syncer) reasonToLeave(ctx context.Context, unreached error) (string, error) {
	made, swept, err := p.deletionFacts(ctx)
	switch {
	case err != nil:
		return "", err
	case !made.created:
		return notCreated, nil
	case swept != "":
		return swept + " was deleted, and the Pool only with it", nil
	case unreached != nil || made.id == "":
		return "", nil //nolint:nilerr // the deletion itself reports a cluster that cannot be reached
	}
	seen, err := p.engine.List(ctx, p.asInput())
	if err == nil && exists(seen[0]) && seen[0].ID != made.id {
		return notCreated + ", but an earlier one of its name", nil
	}
	return "", err
}

// deletionFacts reads the Pool's origin, and names the object whose deletion took the Pool along, if any.
func (p *syncer) deletionFacts(ctx context.Context) (_ origin, swept string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var stored v1alpha1.Pool
	switch err := p.live.Get(ctx, p.name, &stored); {
	case apierrors.IsNotFound(err), err == nil && stored.UID != p.uid:
		return origin{}, "", errRequeue
	case err != nil || !originOf(&stored).created:
		return origin{}, "", err
	}
	for _, container := range []struct {
		kind schema.GroupVersionKind
		name string
	}{
		{schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, p.name.Namespace},
		{schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, crdName},
	} {
		subject, object := container.kind.Kind+" "+container.name, &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(container.kind)
		switch err := p.live.Get(ctx, client.ObjectKey{Name: container.name}, object); {
		// A Pool outlasts an object whose finalizers were removed by hand, and returns with a new one.
		case apierrors.IsNotFound(err), err == nil && (object.DeletionTimestamp != nil || stored.DeletionTimestamp.Before(&object.CreationTimestamp)):
			return originOf(&stored), subject, nil
		case err != nil:
			return origin{}, "", fmt.Errorf("cannot tell whether %s is being deleted: %w; upgrade the chart, which grants that right, or set spec.deletionPolicy", subject, err)
		}
	}
	return originOf(&stored), "", nil
}
