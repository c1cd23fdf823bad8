package hypershift

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"
)

const (
	poolKey    = hyperShiftGroup + "/nodePool"
	clusterKey = machineGroup + "/cluster-name"
	pausedKey  = machineGroup + "/paused"
	finalizer  = "sandbox.poolwright.dev/machines"
	// witnessHook holds Cluster API's drain back until the pods that it would move are counted.
	witnessHook = "pre-drain.delete.hook.machine." + machineGroup + "/sandbox"
)

// object is a part of what is written to the management cluster.
type object = map[string]any

// nodePool is what the controllers read of a NodePool.
type nodePool struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		ClusterName, Arch, PausedUntil string
		Release                        struct{ Image string }
		Replicas                       int
		AutoScaling                    *struct{ Min, Max int }
		NodeLabels                     map[string]string
		Taints                         []corev1.Taint
		Management                     struct {
			UpgradeType string
			AutoRepair  bool
			Replace     struct {
				Strategy      string
				RollingUpdate struct{ MaxSurge, MaxUnavailable intstr.IntOrString }
			}
			InPlace struct{ MaxUnavailable intstr.IntOrString }
		}
		Platform struct {
			AWS struct {
				launchSettings
				ResourceTags []struct{ Key, Value string }
			}
		}
	}
}

// launchSettings are the fields of platform.aws that make a new machine template.
type launchSettings struct {
	InstanceType, InstanceProfile, AMI string
	Subnet                             struct{ ID string }
	RootVolume                         struct {
		Size, IOPS          int
		Type, EncryptionKey string
		Encrypted           bool
	}
	Placement struct {
		Tenancy, MarketType string
		CapacityReservation struct{ ID, MarketType string }
	}
}

func (n *nodePool) inPlace() bool { return n.Spec.Management.UpgradeType == "InPlace" }

// version returns the one that Image put into the release image.
func (n *nodePool) version() string {
	image := n.Spec.Release.Image
	return strings.TrimSuffix(image[strings.LastIndex(image, ":")+1:], "-multi")
}

// machineObject is what the controllers read of a Machine or an AWSMachine.
type machineObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Version string }
	Status   struct{ NodeRef *struct{ Name string } }
}

func (c *Cluster) resourceOf(kind string) (resource schema.GroupVersionResource, namespace string) {
	resource = schema.GroupVersionResource{Group: hyperShiftGroup, Version: "v1beta1", Resource: strings.ToLower(kind) + "s"}
	switch {
	case kind == "NodePool" || kind == "HostedCluster":
		return resource, c.config.Namespace
	case strings.HasPrefix(kind, "AWS"):
		resource.Group, resource.Version = awsGroup, "v1beta2"
	case kind != "HostedControlPlane":
		resource.Group, resource.Version = machineGroup, c.machineAPI
	}
	return resource, c.controlPlaneNamespace()
}

func (c *Cluster) resource(kind string) dynamic.ResourceInterface {
	resource, namespace := c.resourceOf(kind)
	return c.management.Resource(resource).Namespace(namespace)
}

func (c *Cluster) create(ctx context.Context, kind string, metadata, spec object) error {
	resource, _ := c.resourceOf(kind)
	wanted := &unstructured.Unstructured{Object: object{"apiVersion": resource.GroupVersion().String(), "kind": kind, "metadata": metadata, "spec": spec}}
	_, err := c.resource(kind).Create(ctx, wanted, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return fmt.Errorf("create %s %v: %w", kind, metadata["name"], err)
	}
	return nil
}

func (c *Cluster) patch(ctx context.Context, kind, name string, patch object, subresource ...string) error {
	text, err := json.Marshal(patch)
	if err == nil {
		_, err = c.resource(kind).Patch(ctx, name, types.MergePatchType, text, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}, subresource...)
	}
	if err != nil {
		return fmt.Errorf("patch %s %s: %w", kind, name, err)
	}
	return nil
}

func (c *Cluster) patchStatus(ctx context.Context, kind, name string, status object) error {
	return c.patch(ctx, kind, name, object{"status": status}, "status")
}

func (c *Cluster) setFinalizers(ctx context.Context, kind, name string, finalizers ...string) error {
	return c.patch(ctx, kind, name, object{"metadata": object{"finalizers": finalizers}})
}

func (c *Cluster) delete(ctx context.Context, kind, name string) error {
	return c.resource(kind).Delete(ctx, name, metav1.DeleteOptions{})
}

// written remembers the last value that was stored, so that an idle controller writes nothing.
type written string

func (w *written) update(value object, store func() error) error {
	text, err := json.Marshal(value)
	if err != nil || string(text) == string(*w) {
		return err
	}
	if err := store(); err != nil {
		return err
	}
	*w = written(text)
	return nil
}
