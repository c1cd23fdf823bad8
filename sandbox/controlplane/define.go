package controlplane

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Define adds kinds, and returns once the API server serves them all.
func (p *Plane) Define(ctx context.Context, definitions []*crd.CustomResourceDefinition) error {
	client, err := crdclient.NewForConfig(p.Config)
	if err != nil {
		return err
	}
	for _, d := range definitions {
		if _, err := client.CustomResourceDefinitions().Create(ctx, d, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("install %s: %w", d.Name, err)
		}
	}
	// An API server holds every create for 2 s during a definition's first 5 s.
	const warmUp = 5 * time.Second
	warm := time.After(warmUp)
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return !slices.ContainsFunc(definitions, func(d *crd.CustomResourceDefinition) bool {
			return p.Client.Discovery().RESTClient().Get().AbsPath("apis", d.Spec.Group, d.Spec.Versions[0].Name, d.Spec.Names.Plural).Do(ctx).Error() != nil
		}), nil
	})
	if err == nil {
		<-warm
	}
	return err
}

// LooseKind defines a kind that may hold anything.
func LooseKind(group, version, kind string, scope crd.ResourceScope) *crd.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &crd.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: crd.CustomResourceDefinitionSpec{
			Group: group, Scope: scope, Names: crd.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []crd.CustomResourceDefinitionVersion{{
				Name: version, Served: true, Storage: true,
				Subresources: &crd.CustomResourceSubresources{Status: &crd.CustomResourceSubresourceStatus{}},
				Schema:       &crd.CustomResourceValidation{OpenAPIV3Schema: &crd.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}
