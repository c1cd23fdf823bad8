package hypershift

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

const (
	hyperShiftGroup = "hypershift.openshift.io"
	machineGroup    = "cluster.x-k8s.io"
)

//go:embed nodepool.yaml
var nodePoolSchema []byte

// Schema picks the definitions of a management cluster.
type Schema struct {
	// Upstream is the folder whose hypershift/ holds the vendor's CRDs. Without it, loose ones stand in.
	Upstream string
	// Old picks OpenShift 4.19: its NodePool, if Upstream is set, and v1beta1 of Cluster API.
	Old bool
}

// Install makes a control plane a management cluster, and returns once it serves every kind.
func (s Schema) Install(ctx context.Context, plane *controlplane.Plane) error {
	definitions, err := s.definitions()
	if err != nil {
		return err
	}
	return plane.Define(ctx, definitions)
}

func (s Schema) definitions() ([]*crd.CustomResourceDefinition, error) {
	nodePoolFile, machineAPI := "nodepools-Default.crd.yaml", "v1beta2"
	if s.Old {
		nodePoolFile, machineAPI = "nodepools-Default-4.19.crd.yaml", "v1beta1"
	}
	nodePools := loose(hyperShiftGroup, "v1beta1", "NodePool")
	version := &nodePools.Spec.Versions[0]
	nodePools.Spec.Names.ShortNames, version.Schema.OpenAPIV3Schema = []string{"np"}, &crd.JSONSchemaProps{}
	if err := yaml.UnmarshalStrict(nodePoolSchema, version.Schema.OpenAPIV3Schema); err != nil {
		return nil, err
	}
	definitions := []*crd.CustomResourceDefinition{
		nodePools, loose(hyperShiftGroup, "v1beta1", "HostedCluster"), loose(machineGroup, machineAPI, "Machine"),
		loose(machineGroup, machineAPI, "MachineSet"), loose(machineGroup, machineAPI, "MachineDeployment"),
	}
	if s.Upstream == "" {
		return definitions, nil
	}
	for i, file := range []string{nodePoolFile, "hostedclusters-Hypershift-Default.crd.yaml", "cluster.x-k8s.io_machines.yaml"} {
		text, err := os.ReadFile(filepath.Join(s.Upstream, "hypershift", file))
		if err != nil {
			return nil, err
		}
		vendors, wanted := &crd.CustomResourceDefinition{}, definitions[i].Spec.Versions[0].Name
		if err := yaml.Unmarshal(text, vendors); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		// There is no webhook here to convert between versions.
		vendors.Spec.Versions = slices.DeleteFunc(vendors.Spec.Versions, func(v crd.CustomResourceDefinitionVersion) bool { return v.Name != wanted })
		vendors.Spec.Versions[0].Storage, definitions[i] = true, vendors
	}
	return definitions, nil
}

func loose(group, version, kind string) *crd.CustomResourceDefinition {
	return controlplane.LooseKind(group, version, kind, crd.NamespaceScoped)
}
