package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
)

// Lookup returns, as JSON, a management cluster's list at a path of its API. It returns nil if
// there is no such cluster, or it has no such kind.
type Lookup func(path string) ([]byte, error)

const computeGroup = "compute.ionoscloud.crossplane.io"

// targetKind is a kind that a NodePool refers to.
type targetKind struct{ group, name string }

func targetKinds() map[string]targetKind {
	return map[string]targetKind{
		"clusterId": {crossplaneGroup, "Cluster"}, "datacenterId": {computeGroup, "Datacenter"},
		"lanId": {computeGroup, "Lan"}, "ipBlockId": {computeGroup, "IPBlock"},
	}
}

// target is an object that a reference can lead to.
type target struct {
	name, controller string
	labels           labels.Set
	// handle is its id or, if it has none yet, its name at IONOS.
	handle string
}

func targetOf(doc document) target {
	t := target{name: doc.text("metadata", "name"), controller: doc.controller(), labels: textsAt(doc.root, "metadata", "labels")}
	if t.handle = doc.text("metadata", "annotations", externalName); t.handle == "" || t.handle == t.name {
		t.handle = doc.text("spec", "forProvider", "name")
	}
	return t
}

// controller returns the uid of the object's controlling owner, or "".
func (d document) controller() string {
	if owners, found := find(d.root, "metadata", "ownerReferences"); found {
		for _, owner := range owners.value.Content {
			if texts := textsAt(resolve(owner)); texts["controller"] == "true" {
				return texts["uid"]
			}
		}
	}
	return ""
}

func textsAt(node *yaml.Node, keys ...string) labels.Set {
	texts := labels.Set{}
	if mapping, found := find(node, keys...); found {
		entries, _ := pairs(mapping.value)
		for _, entry := range entries {
			texts[entry.key.Value] = entry.value.Value
		}
	}
	return texts
}

// firstOf returns the match that an API server would list first.
func firstOf(targets []target, matches func(target) bool) (target, bool) {
	targets = slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return !matches(t) })
	if len(targets) == 0 {
		return target{}, false
	}
	return slices.MinFunc(targets, func(a, b target) int { return cmp.Compare(a.name, b.name) }), true
}

// served is a management cluster's objects of one kind.
type served struct {
	targets []target
	// exists is set if there is a cluster with the kind.
	exists bool
	err    error
}

func (r *reader) served(kind targetKind) served {
	s, asked := r.crossplane.served[kind]
	if asked || r.crossplane.lookup == nil {
		return s
	}
	var list []byte
	var root yaml.Node
	if list, s.err = r.crossplane.lookup("/apis/" + kind.group + "/v1alpha1/" + strings.ToLower(kind.name) + "s"); list != nil {
		s.exists, s.err = true, yaml.Unmarshal(list, &root)
	}
	if len(root.Content) > 0 {
		if items, found := find(root.Content[0], "items"); found {
			for _, item := range items.value.Content {
				s.targets = append(s.targets, targetOf(document{root: item}))
			}
		}
	}
	r.crossplane.served[kind] = s
	return s
}

// link is the Ref or the Selector that counts.
type link struct {
	pair
	optional bool
	matches  func(target) bool
	// words describe the target, and standIn is the name that is kept if there is none.
	words, standIn string
}

// linkOf picks the link to follow, in Crossplane's order. There is none where the id stays.
func (d document) linkOf(config *yaml.Node, id string, filled bool) (l link, follows bool) {
	part := func(key string) (pair, document, bool) {
		entry, found := find(config, key)
		return entry, document{root: entry.value}, found && !isNull(entry.value)
	}
	ref, refDoc, hasRef := part(id + "Ref")
	selector, selectorDoc, hasSelector := part(id + "Selector")
	always := hasRef && refDoc.text("policy", "resolve") == "Always"
	if hasSelector {
		always = selectorDoc.text("policy", "resolve") == "Always"
		hasRef = hasRef && !always
	}
	switch {
	case d.text("metadata", "deletionTimestamp") != "", filled && !always, !hasRef && !hasSelector:
		return l, false
	case hasRef:
		name := refDoc.text("name")
		return link{ref, refDoc.text("policy", "resolution") == "Optional", func(t target) bool { return t.name == name }, "named " + quote(name), name}, true
	}
	var related bool
	if entry, found := find(selector.value, "matchControllerRef"); found {
		_ = entry.value.Decode(&related) // the schema reports what is no boolean
	}
	wanted, owner := textsAt(selector.value, "matchLabels"), d.controller()
	l = link{pair: selector, optional: selectorDoc.text("policy", "resolution") == "Optional", words: "that it selects", standIn: "selected by " + cmp.Or(wanted.String(), "anything")}
	l.matches = func(t target) bool {
		return labels.SelectorFromValidatedSet(wanted).Matches(t.labels) && (!related || owner != "" && owner == t.controller)
	}
	return l, true
}

// follow returns the id or name that an id with its Ref and Selector comes to, or nil.
func (d document) follow(config pair, path, id string, needed bool) *yaml.Node {
	stated, filled := find(config.value, id)
	filled = filled && !isNull(stated.value) && (stated.value.Kind != yaml.ScalarNode || stated.value.Value != "")
	l, follows := d.linkOf(config.value, id, filled)
	switch {
	case !follows && filled:
		return stated.value
	case !follows:
		d.fail(config.key, field{path: path + "." + id}, "missing; set it, or %sRef or %[1]sSelector", id)
		return nil
	case l.standIn == "":
		return nil // The schema has reported a Ref with no name.
	}
	kind, at := targetKinds()[id], field{path: path + "." + l.key.Value}
	found, exists := firstOf(d.reader.crossplane.targets[kind], l.matches)
	var cluster served
	if !exists {
		cluster = d.reader.served(kind)
		found, exists = firstOf(cluster.targets, l.matches)
	}
	lack := fmt.Sprintf("there is no %s %s in the files", kind.name, l.words)
	if cluster.exists {
		lack += " or the management cluster"
	}
	if exists {
		lack = fmt.Sprintf("%s %s has neither an external name nor a forProvider.name", kind.name, quote(found.name))
	}
	certain := exists || cluster.exists
	switch {
	case found.handle != "":
		return textNode(found.handle, l.key.Line)
	case cluster.err != nil:
		d.fail(l.key, at, "%s, and the management cluster cannot be asked (%v); mend the kubeconfig, or pass the %s's manifest too", lack, cluster.err, kind.name)
	case !certain && filled:
		d.note(l.key, at.path, lack+", so "+id+" is kept")
		return stated.value
	case l.optional && !needed && (certain || d.reader.crossplane.lookup != nil):
		d.note(l.key, at.path, lack+", and it is optional, so it is left out")
	case certain && l.optional:
		d.fail(l.key, at, "%s, and though the reference is optional, no pool can do without it; correct it, or set %s", lack, id)
	case certain:
		d.fail(l.key, at, "%s; correct the reference, or set %s", lack, id)
	default:
		d.note(l.key, at.path, fmt.Sprintf("%s, so %s is kept as its name at IONOS Cloud; if that is wrong, pass its manifest too, or set %s", lack, quote(l.standIn), id))
		return textNode(l.standIn, l.key.Line)
	}
	return nil
}
