package cluster

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/internal/view"
)

var (
	configPools  = schema.GroupVersionResource{Group: view.ConfigPoolGroup, Version: "v1", Resource: "machineconfigpools"}
	healthChecks = schema.GroupVersionResource{Group: "machine.openshift.io", Version: "v1beta1", Resource: "machinehealthchecks"}
)

const (
	pausedAnnotation = "cluster.x-k8s.io/paused"
	// pausedByUs is that annotation's value when it is ours to remove. OpenShift ignores the value.
	pausedByUs = "poolwright"
)

func convertConfigPool(object metav1.Object) (put, drop view.Change) {
	var pool view.MachineConfigPool
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &pool) != nil {
		// A malformed pool selects no node.
		pool = view.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: object.GetName()}}
	}
	return view.ChangesOf(&pool)
}

func convertHealthCheck(object metav1.Object) (put, drop view.Change) {
	by, paused := object.GetAnnotations()[pausedAnnotation]
	key, check := view.KeyOf(object), view.HealthCheck{Paused: paused, Ours: by == pausedByUs}
	return func(v *view.View) { v.HealthChecks[key] = check }, func(v *view.View) { delete(v.HealthChecks, key) }
}

// PauseHealthCheck pauses a MachineHealthCheck, or lifts our pause. Another's pause stays as it is.
func (c *Cluster) PauseHealthCheck(ctx context.Context, key view.Key, pause bool) error {
	checks := c.Dynamic.Resource(healthChecks).Namespace(key.Namespace)
	check, err := checks.Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return unlessGone(err)
	}
	if by, paused := check.GetAnnotations()[pausedAnnotation]; paused == pause || paused && by != pausedByUs {
		return nil
	}
	edit := metadataPatch{ResourceVersion: check.GetResourceVersion(), Annotations: map[string]*string{pausedAnnotation: nil}}
	if pause {
		edit.Annotations[pausedAnnotation] = new(pausedByUs)
	}
	patch, err := json.Marshal(objectPatch{Metadata: edit})
	if err != nil {
		return err
	}
	_, err = checks.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return unlessGone(err)
}
