package crossplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

const version = "v1alpha1"

func groups() map[string]string {
	const base = "ionoscloud.crossplane.io"
	return map[string]string{
		"NodePool": "k8s." + base, "Cluster": "k8s." + base, "ProviderConfig": base,
		"Datacenter": "compute." + base, "Lan": "compute." + base, "IPBlock": "compute." + base,
	}
}

func resourceOf(kind string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: groups()[kind], Version: version, Resource: strings.ToLower(kind) + "s"}
}

// Schema picks the definitions of a management cluster.
type Schema struct {
	// Upstream is the folder whose ionos/crds holds the vendor's CRDs. Without it, loose ones stand in.
	Upstream string
}

// Install makes a control plane a management cluster, and returns once it serves every kind.
func (s Schema) Install(ctx context.Context, plane *controlplane.Plane) error {
	var definitions []*crd.CustomResourceDefinition
	for kind, group := range groups() {
		definition := controlplane.LooseKind(group, version, kind, crd.ClusterScoped)
		if s.Upstream != "" {
			file := group + "_" + resourceOf(kind).Resource + ".yaml"
			text, err := os.ReadFile(filepath.Join(s.Upstream, "ionos", "crds", file))
			if err != nil {
				return err
			}
			definition = &crd.CustomResourceDefinition{}
			if err := yaml.Unmarshal(text, definition); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
		}
		definitions = append(definitions, definition)
	}
	return plane.Define(ctx, definitions)
}
