package cluster

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/internal/view"
)

var (
	configPools  = schema.GroupVersionResource{Group: "machineconfiguration.openshift.io", Version: "v1", Resource: "machineconfigpools"}
	healthChecks = schema.GroupVersionResource{Group: "machine.openshift.io", Version: "v1beta1", Resource: "machinehealthchecks"}
)

const (
	pausedAnnotation = "cluster.x-k8s.io/paused"
	// pausedByUs is that annotation's value when it is ours to remove. OpenShift ignores the value.
	pausedByUs = "poolwright"
)

func convertConfigPool(object *unstructured.Unstructured) (put, drop change) {
	var wire view.MachineConfigPool
	pool := view.ConfigPool{Nodes: labels.Nothing()}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &wire) == nil {
		pool = view.ConfigPoolOf(&wire)
	}
	return entry(func(v *view.View) map[string]view.ConfigPool { return v.ConfigPools }, object.GetName(), pool)
}

func convertHealthCheck(object *unstructured.Unstructured) (put, drop change) {
	by, paused := object.GetAnnotations()[pausedAnnotation]
	check := view.HealthCheck{Paused: paused, Ours: by == pausedByUs}
	return entry(func(v *view.View) map[view.Key]view.HealthCheck { return v.HealthChecks }, keyOf(object), check)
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
