package engine

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// editNode changes a Node, and reports whether there was anything to change.
func (s *site) editNode(ctx context.Context, name string, edit func(*corev1.Node)) (changed bool, err error) {
	nodes := s.Cluster.Client.CoreV1().Nodes()
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		before, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		edit(after)
		if changed = !equality.Semantic.DeepEqual(before, after); changed {
			_, err = nodes.Update(ctx, after, metav1.UpdateOptions{})
		}
		return err
	})
	switch {
	// The next round sees a Node that is gone or keeps changing.
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return false, nil
	case err != nil:
		return false, s.Cluster.Explain("changing node "+name, err)
	}
	return changed, nil
}

// syncNodes brings the Nodes of a pool into line with it, without waiting for the provider to.
func (r *reconciler) syncNodes(ctx context.Context, w *poolWork, v *view.View) error {
	if w.Delete {
		return nil
	}
	wanted, former := w.desired.Metadata(), w.former
	if !w.observed.Dropped.Empty() {
		former = w.observed.Dropped
	}
	for _, node := range w.observed.Nodes(v, w.left.Drains()) {
		uncordon := slices.ContainsFunc(w.left.Steps, func(s pool.Step) bool { return s.Kind == pool.Uncordon && slices.Contains(s.Nodes, node.Name) })
		if !uncordon && !wanted.Alters(node, former) {
			continue
		}
		changed, err := r.plan.site.editNode(ctx, node.Name, func(n *corev1.Node) {
			if n.Labels, n.Spec.Taints = wanted.Apply(n.Labels, n.Spec.Taints, former); uncordon {
				view.SetMarks(n, 0)
			}
		})
		switch {
		case err != nil:
			return err
		case changed && uncordon:
			r.note("%s: gave back node %s, which was drained and is not being removed", w.Name, node.Name)
		case changed:
			r.note("%s: set the labels and taints of node %s", w.Name, node.Name)
		}
	}
	return nil
}

// sweep deletes the Nodes that we drained and whose machines are gone, which a provider can leave
// behind. It says what it waits for while there is one.
func (r *reconciler) sweep(ctx context.Context, w *poolWork, v *view.View) (waiting string, err error) {
	// A machine that a static pool no longer lists is still there.
	if r.plan.Static != "" {
		return "", nil
	}
	listed := map[string]bool{}
	if w.observed != nil {
		for _, m := range w.observed.Machines {
			listed[m.ID] = true
		}
	}
	for _, node := range v.Nodes() {
		if !node.Ours.Has(view.Leaving) || node.Labels[r.plan.PoolLabel] != w.Name || listed[node.Machine] {
			continue
		}
		waiting = "node " + node.Name + " to go, as its worker has"
		if !node.Ready {
			if err := r.plan.site.Cluster.DeleteNode(ctx, node); err != nil {
				return "", r.plan.site.Cluster.Explain("deleting node "+node.Name, err)
			}
		}
	}
	return waiting, nil
}
