package crossplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// resolve writes the ids that the NodePool's references lead to into its spec.
func (r *round) resolve(ctx context.Context) error {
	forProvider := inner(r.object.Object, "spec", "forProvider")
	err := errors.Join(
		r.follow(ctx, inner(forProvider, "clusterConfig"), "clusterId", "Cluster"),
		r.follow(ctx, inner(forProvider, "datacenterConfig"), "datacenterId", "Datacenter"),
	)
	lans, _ := forProvider["lans"].([]any)
	for _, lan := range lans {
		err = errors.Join(err, r.follow(ctx, inner(lan, "lanConfig"), "lanId", "Lan"))
	}
	blocks, _ := inner(forProvider, "publicIpsConfigs")["ipsBlockConfigs"].([]any)
	for _, block := range blocks {
		err = errors.Join(err, r.follow(ctx, inner(block), "ipBlockId", "IPBlock"))
	}
	return err
}

// inner returns the very mapping at a path, or nil.
func inner(value any, path ...string) body {
	mapping, _ := value.(body)
	if len(path) == 0 {
		return mapping
	}
	return inner(mapping[path[0]], path[1:]...)
}

func (r *round) follow(ctx context.Context, config body, key, kind string) error {
	ref, selector := inner(config, key+"Ref"), inner(config, key+"Selector")
	always := inner(ref, "policy")["resolve"] == "Always"
	if selector != nil {
		if always = inner(selector, "policy")["resolve"] == "Always"; always {
			ref = nil
		}
	}
	if config[key] != nil && !always || ref == nil && selector == nil {
		return nil
	}
	list, err := r.client.Resource(resourceOf(kind)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	wanted, _, _ := unstructured.NestedStringMap(selector, "matchLabels")
	at := slices.IndexFunc(list.Items, func(target unstructured.Unstructured) bool {
		if ref != nil {
			return target.GetName() == ref["name"]
		}
		mine, theirs := metav1.GetControllerOf(r.object), metav1.GetControllerOf(&target)
		related := selector["matchControllerRef"] != true || mine != nil && theirs != nil && mine.UID == theirs.UID
		return related && labels.SelectorFromSet(wanted).Matches(labels.Set(target.GetLabels()))
	})
	if at >= 0 {
		target := &list.Items[at]
		if id := target.GetAnnotations()[ExternalName]; id != "" && id != target.GetName() {
			if config[key] = id; ref == nil {
				config[key+"Ref"] = body{"name": target.GetName()}
			}
			return nil
		}
	}
	if ref == nil {
		ref = selector
	}
	if inner(ref, "policy")["resolution"] != "Optional" {
		return fmt.Errorf("%s: the %s is missing, or has no id yet", key, kind)
	}
	delete(config, key)
	return nil
}
