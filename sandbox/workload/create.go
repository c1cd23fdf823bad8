package workload

import (
	"context"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// Create creates objects of any built-in kind, in order, and any namespace that they lack.
func Create(ctx context.Context, client kubernetes.Interface, objects ...runtime.Object) error {
	for _, object := range objects {
		identity, err := meta.Accessor(object)
		if err != nil {
			return err
		}
		err = post(ctx, client, identity.GetNamespace(), object)
		if apierrors.IsNotFound(err) && identity.GetNamespace() != "" {
			err = post(ctx, client, "", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: identity.GetNamespace()}})
			if err == nil || apierrors.IsAlreadyExists(err) {
				err = post(ctx, client, identity.GetNamespace(), object)
			}
		}
		if err != nil {
			return fmt.Errorf("create %T %s: %w", object, identity.GetName(), err)
		}
	}
	return nil
}

func post(ctx context.Context, client kubernetes.Interface, namespace string, object runtime.Object) error {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return err
	}
	kind := kinds[0]
	body, err := runtime.Encode(scheme.Codecs.LegacyCodec(kind.GroupVersion()), object)
	if err != nil {
		return err
	}
	root := path.Join("/apis", kind.Group, kind.Version)
	if kind.Group == "" {
		root = path.Join("/api", kind.Version)
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return client.CoreV1().RESTClient().Post().AbsPath(root).
		NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
}
