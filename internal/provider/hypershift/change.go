package hypershift

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/pool"
)

// Change implements pool.Cluster.
func (c *cluster) Change(ctx context.Context, step pool.Step, desired pool.Desired, observed *pool.Observed) (err error) {
	switch step.Kind {
	case pool.Create:
		_, err := c.management.send(ctx, c.creation(c.newDraft(desired)))
		if apierrors.IsAlreadyExists(err) {
			// Another run, or a try whose reply was lost, came first.
			return pool.Unsettled(err)
		}
		return explainRefusal(err)
	case pool.Delete:
		// Cluster API does not delete a MachineDeployment that is paused.
		if err := c.resume(ctx, observed.Name); err != nil {
			return unlessGone(err)
		}
		body, _ := json.Marshal(metav1.NewPreconditionDeleteOptions(observed.ID)) // it holds only a string
		_, err := c.management.send(ctx, call{method: http.MethodDelete, path: c.hyperShiftPath("nodepools", observed.Name), body: body})
		return unlessGone(err)
	case pool.Discard:
		for i := 0; err == nil && i < len(step.Replaces); i++ {
			err = c.deleteMachine(ctx, step.Replaces[i])
		}
		return err
	case pool.Configure:
		if len(step.Because) > 0 || step.Holds {
			err = c.awaitCounted(ctx, observed.Name)
		}
	case pool.Resize:
		return c.shrink(ctx, shrinkage{pool: observed.Name, drained: step.Takes, lower: func(d *draft) { d.take(step, desired, observed) }})
	case pool.Resume:
		return c.shrink(ctx, shrinkage{pool: observed.Name})
	case pool.Vacate:
		// Cluster API would wait on disruption budgets and for volumes to detach, on nodes that are dead by then.
		for i := 0; err == nil && i < len(observed.Machines); i++ {
			err = c.annotateMachine(ctx, observed.Machines[i].ID, new(byUs), skipDrain, skipVolumes)
		}
	default:
	}
	if err != nil {
		return err
	}
	return c.edit(ctx, observed.Name, func(d *draft) { d.take(step, desired, observed) })
}

func (c *cluster) creation(d *draft) call {
	d.keep(d.kept)
	body, _ := json.Marshal(d.nodePool) // it holds only plain values
	return call{method: http.MethodPost, path: c.hyperShiftPath("nodepools"), body: body}
}

// edit patches what a change alters, provided that the NodePool is still as it was just read.
func (c *cluster) edit(ctx context.Context, name string, change func(*draft)) error {
	path := c.hyperShiftPath("nodepools", name)
	return explainRefusal(c.management.persist(ctx, func() error {
		live, err := c.management.repeat(ctx, call{method: http.MethodGet, path: path})
		if err != nil {
			return err
		}
		patch, err := patchOf(live, change)
		if patch != nil {
			_, err = c.management.send(ctx, call{method: http.MethodPatch, path: path, body: patch})
		}
		return err
	}))
}

// patchOf returns the merge patch that makes a change to a NodePool, or nil if it changes nothing.
func patchOf(live []byte, change func(*draft)) ([]byte, error) {
	d := draft{nodePool: &nodePool{}}
	err := json.Unmarshal(live, d.nodePool)
	if err == nil {
		d.kept, err = d.notes()
	}
	if err != nil {
		return nil, err
	}
	version := d.Metadata.ResourceVersion
	d.Metadata.ResourceVersion = ""
	before, _ := json.Marshal(d.nodePool) // it holds only plain values
	change(&d)
	d.keep(d.kept)
	if after, _ := json.Marshal(d.nodePool); slices.Equal(before, after) {
		return nil, nil
	}
	// This puts the version into the patch, as its precondition.
	d.Metadata.ResourceVersion = version
	after, _ := json.Marshal(d.nodePool)
	return jsonpatch.CreateMergePatch(before, after)
}

// explainRefusal gives the remedy for a NodePool that the management cluster's schema does not take.
func explainRefusal(err error) error {
	switch {
	case !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err):
		return err
	case strings.Contains(err.Error(), `unknown field "spec.platform.aws.placement.capacityReservation"`):
		return errors.New("the management cluster's NodePool schema has no capacityReservation, so the nodes would run on demand; upgrade its HyperShift operator")
	}
	return fmt.Errorf("the management cluster refuses the NodePool: %w; change the Pool, or upgrade the HyperShift operator", err)
}

// annotateMachine sets some annotations to one value, or removes them for nil.
func (c *cluster) annotateMachine(ctx context.Context, name string, value *string, keys ...string) error {
	annotations := map[string]*string{}
	for _, key := range keys {
		annotations[key] = value
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}}) // it holds only strings
	_, err := c.management.repeat(ctx, call{method: http.MethodPatch, path: c.machinePath("machines", name), body: patch})
	return unlessGone(err)
}

// deleteMachine is safe to repeat, as a successor gets another name.
func (c *cluster) deleteMachine(ctx context.Context, name string) error {
	_, err := c.management.repeat(ctx, call{method: http.MethodDelete, path: c.machinePath("machines", name)})
	return unlessGone(err)
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
