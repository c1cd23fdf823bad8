package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/budget"
)

// object reads a document of any kind into the set.
func (r *reader) object(doc document) {
	top := field{}
	if doc.root.Kind == yaml.SequenceNode {
		r.items(doc, doc.root)
		return
	}
	kind := doc.text("kind")
	isList := kind == "List" || kind == "PoolList" || kind == "NodePoolList"
	if !isList {
		r.objects++
	}
	switch {
	case doc.root.Kind != yaml.MappingNode:
		doc.fail(doc.root, top, "%s is not an object; a document starts with apiVersion: %s and kind: Pool", describe(doc.root), v1alpha1.APIVersion)
	case kind == v1alpha1.PoolKind:
		r.pool(doc)
	case isList:
		r.list(doc)
	case kind != "" && strings.HasSuffix(doc.group(), "crossplane.io"):
		r.crossplaneObject(doc)
	case kind == "NodePool":
		r.nodePool(doc)
	case r.converting && kind != "":
		r.set.Omissions = append(r.set.Omissions, doc.passedOver())
	case kind == "ConfigMap" && doc.text("metadata", "name") != budget.UpdateConfigName:
		r.stranger(doc, func() { r.updateConfig(doc) })
	case kind == "ConfigMap":
		r.updateConfig(doc)
	case kind == "" && r.resemblesPolicy(doc):
		r.policy(doc)
		r.set.Policies = append(r.set.Policies, doc.position(doc.root))
	case kind == "":
		doc.fail(doc.root, top.child("kind"), "missing; add kind: Pool")
	default:
		r.stranger(doc, func() {
			doc.fail(doc.at("kind"), top.child("kind"), "%s is not a kind that Poolwright reads; use Pool, NodePool, List, or ConfigMap for IBM's update rules", quote(kind))
		})
	}
}

func (r *reader) list(doc document) {
	ignored := &schema{ignored: true}
	doc.walk(pair{doc.root, doc.root}, &schema{Type: "object", Properties: map[string]*schema{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": ignored, "items": ignored,
	}}, field{})
	switch items, found := find(doc.root, "items"); {
	case !found || isNull(items.value):
	case items.value.Kind == yaml.SequenceNode:
		r.items(doc, items.value)
	default:
		doc.fail(items.key, field{}.child("items"), "%s stands where a list belongs; start each entry with \"- \"", describe(items.value))
	}
}

func (r *reader) items(doc document, list *yaml.Node) {
	for _, item := range list.Content {
		if r.exhausted() {
			return
		}
		doc.root = resolve(item)
		r.object(doc)
	}
}

func (r *reader) pool(doc document) {
	if !doc.hasAPIVersion(v1alpha1.APIVersion) && doc.text("apiVersion") != "" {
		// Another format's fields would only bury the cause.
		return
	}
	name := doc.text("metadata", "name")
	if name != "" && r.declareOnce(doc, fmt.Sprintf("a Pool named %s", quote(name)), "rename one of them") {
		r.declareTarget(doc, name)
	}
	var pool v1alpha1.Pool
	if doc.decode(r.schema, field{}, &pool) {
		delete(pool.Annotations, corev1.LastAppliedConfigAnnotation)
		if len(pool.Annotations) == 0 {
			pool.Annotations = nil
		}
		if hosts := pool.Spec.Hosts; hosts != nil {
			hosts.Inventory = beside(doc.file, hosts.Inventory)
		}
		r.set.Pools = append(r.set.Pools, pool)
	}
}

// beside resolves a path that a file holds. It is absolute, so that a saved plan works from any folder.
func beside(file, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	full, _ := filepath.Abs(path) // Without a working folder, opening it says so.
	return cmp.Or(full, path)
}

// declareTarget catches two Pools that would fight over one pool of the provider.
func (r *reader) declareTarget(doc document, name string) {
	if poolName := doc.text("spec", "poolName"); poolName != "" {
		name = poolName
	}
	if cluster := doc.text("spec", "ibm", "cluster"); cluster != "" {
		target := fmt.Sprintf("pool %q of cluster %q", name, cluster)
		if group := doc.text("spec", "ibm", "resourceGroup"); group != "" {
			target += fmt.Sprintf(" in resource group %q", group)
		}
		r.declareOnce(doc, target, "keep one, or change spec.poolName")
	}
	if cluster := doc.text("spec", "ionos", "cluster"); cluster != "" {
		r.declareOnce(doc, fmt.Sprintf("pool %s of IONOS cluster %s", quote(name), quote(cluster)), "keep one, or give one pool another name")
	}
	// The hosted clusters of one namespace share its NodePools' names.
	if doc.text("spec", "hypershift", "cluster") != "" {
		namespace := cmp.Or(doc.text("spec", "hypershift", "namespace"), v1alpha1.DefaultHyperShiftNamespace)
		target := fmt.Sprintf("NodePool %s/%s", clip(namespace), clip(name))
		if context := doc.text("spec", "context"); context != "" {
			target += " of context " + quote(context)
		}
		r.declareOnce(doc, target, "keep one, or change spec.poolName")
	}
}

func (r *reader) declareOnce(doc document, what, remedy string) bool {
	at := doc.at("metadata", "name")
	if first, seen := r.declared[what]; seen {
		doc.fail(at, field{}.child("metadata").child("name"), "%s is already declared at %s; %s", what, first, remedy)
		return false
	}
	r.declared[what] = doc.position(at)
	return true
}

func (r *reader) policySchema() *schema {
	return r.schema.Properties["spec"].Properties["rollout"]
}

func (r *reader) resemblesPolicy(doc document) bool {
	entries, _ := pairs(doc.root)
	in := func(s *schema) bool {
		return slices.ContainsFunc(entries, func(e pair) bool { return s.Properties[e.key.Value] != nil })
	}
	return in(r.policySchema()) && !in(r.schema)
}

func (r *reader) policy(doc document) *v1alpha1.RolloutPolicy {
	var policy v1alpha1.RolloutPolicy
	doc.decode(r.policySchema(), field{pattern: "spec.rollout"}, &policy)
	return &policy
}

func (d document) hasAPIVersion(want string) bool {
	f := field{}.child("apiVersion")
	switch got := d.text("apiVersion"); got {
	case want:
		return true
	case "":
		d.fail(d.root, f, "missing; add apiVersion: %s", want)
	default:
		d.fail(d.at("apiVersion"), f, "%s is not a version that this release reads; use %s", quote(got), want)
	}
	return false
}

// decode checks the document against s, and fills target if it has no fault.
func (d document) decode(s *schema, f field, target any) bool {
	before := len(d.reader.problems)
	value := d.walk(pair{d.root, d.root}, s, f)
	if len(d.reader.problems) > before || d.reader.exhausted() {
		return false
	}
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		d.fail(d.root, f, "%v; use a smaller value", err)
	}
	return err == nil
}
