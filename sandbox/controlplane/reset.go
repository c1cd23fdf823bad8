package controlplane

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
)

// disposable is a resource that Reset deletes, but for the objects that the API server itself keeps.
type disposable struct {
	group, resource, fieldSelector, labelSelector string
}

// disposables lists owners before what they own, so that little is recreated.
func disposables() []disposable {
	return []disposable{
		{group: "autoscaling", resource: "horizontalpodautoscalers"},
		{group: "policy", resource: "poddisruptionbudgets"},
		{group: "apps", resource: "deployments"},
		{group: "apps", resource: "replicasets"},
		{group: "apps", resource: "daemonsets"},
		{group: "apps", resource: "statefulsets"},
		{group: "batch", resource: "jobs"},
		{resource: "pods"},
		{resource: "nodes"},
		{resource: "persistentvolumeclaims"},
		{resource: "persistentvolumes"},
		{group: "storage.k8s.io", resource: "volumeattachments"},
		{group: "storage.k8s.io", resource: "storageclasses"},
		{group: "apiextensions.k8s.io", resource: "customresourcedefinitions"},
		{group: "coordination.k8s.io", resource: "leases", labelSelector: "!apiserver.kubernetes.io/identity"},
		{resource: "services", fieldSelector: "metadata.name!=kubernetes"},
		{group: "certificates.k8s.io", resource: "certificatesigningrequests"},
		{resource: "secrets"},
		{resource: "configmaps", fieldSelector: "metadata.name!=extension-apiserver-authentication," +
			"metadata.name!=kube-apiserver-legacy-service-account-token-tracking"},
		{resource: "events"},
	}
}

// Reset empties the cluster. Namespaces, users and priority classes stay.
func (p *Plane) Reset(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, err := metadata.NewForConfig(p.Config)
	if err != nil {
		return err
	}
	// Controllers may still create things for owners that are gone: sweep until nothing is found.
	for {
		found := 0
		for _, d := range disposables() {
			n, err := d.sweep(ctx, client)
			if err != nil {
				return fmt.Errorf("reset the cluster's %s: %w", d.resource, err)
			}
			if d.resource != "events" {
				found += n
			}
		}
		if found == 0 {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// sweep deletes the resource's objects and returns how many there were.
func (d disposable) sweep(ctx context.Context, client metadata.Interface) (int, error) {
	resource := client.Resource(schema.GroupVersionResource{Group: d.group, Version: "v1", Resource: d.resource})
	selection := metav1.ListOptions{FieldSelector: d.fieldSelector, LabelSelector: d.labelSelector}
	list, err := resource.List(ctx, selection)
	if err != nil {
		return 0, err
	}
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	swept := map[string]bool{}
	for _, object := range list.Items {
		in := resource.Namespace(object.Namespace)
		// A definition's finalizer is what deletes its custom resources.
		if len(object.Finalizers) > 0 && d.resource != "customresourcedefinitions" {
			_, err := in.Patch(ctx, object.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return 0, err
			}
		}
		swept[object.Namespace] = true
	}
	for namespace := range swept {
		if err := resource.Namespace(namespace).DeleteCollection(ctx, now, selection); err != nil && !apierrors.IsNotFound(err) {
			return 0, err
		}
	}
	return len(list.Items), nil
}
