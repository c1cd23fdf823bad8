package crossplane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/manifest"
)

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

func targetOf(doc manifest.Document) target {
	t := target{name: doc.Text("metadata", "name"), controller: controllerOf(doc), labels: textsAt(doc.Root, "metadata", "labels")}
	if t.handle = doc.Text("metadata", "annotations", externalName); t.handle == "" || t.handle == t.name {
		t.handle = doc.Text("spec", "forProvider", "name")
	}
	return t
}

// controllerOf returns the uid of the object's controlling owner, or "".
func controllerOf(d manifest.Document) string {
	if owners, found := manifest.Find(d.Root, "metadata", "ownerReferences"); found {
		for _, owner := range owners.Value.Content {
			if texts := textsAt(manifest.Resolve(owner)); texts["controller"] == "true" {
				return texts["uid"]
			}
		}
	}
	return ""
}

func textsAt(node *yaml.Node, keys ...string) labels.Set {
	texts := labels.Set{}
	if mapping, found := manifest.Find(node, keys...); found {
		entries, _ := manifest.Pairs(mapping.Value)
		for _, entry := range entries {
			texts[entry.Key.Value] = entry.Value.Value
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

func (r *converter) served(kind targetKind) served {
	s, asked := r.asked[kind]
	if asked || r.Lookup == nil {
		return s
	}
	var list []byte
	var root yaml.Node
	if list, s.err = r.Lookup("/apis/" + kind.group + "/v1alpha1/" + strings.ToLower(kind.name) + "s"); list != nil {
		s.exists, s.err = true, yaml.Unmarshal(list, &root)
	}
	if len(root.Content) > 0 {
		if items, found := manifest.Find(root.Content[0], "items"); found {
			for _, item := range items.Value.Content {
				s.targets = append(s.targets, targetOf(manifest.Document{Root: item}))
			}
		}
	}
	r.asked[kind] = s
	return s
}

// link is the Ref or the Selector that counts.
type link struct {
	manifest.Pair
	optional bool
	matches  func(target) bool
	// words describe the target, and standIn is the name that is kept if there is none.
	words, standIn string
}

// linkOf picks the link to follow, in Crossplane's order. There is none where the id stays.
func linkOf(d manifest.Document, config *yaml.Node, id string, filled bool) (l link, follows bool) {
	part := func(key string) (manifest.Pair, manifest.Document, bool) {
		entry, found := manifest.Find(config, key)
		return entry, manifest.Document{Root: entry.Value}, found && !manifest.IsNull(entry.Value)
	}
	ref, refDoc, hasRef := part(id + "Ref")
	selector, selectorDoc, hasSelector := part(id + "Selector")
	always := hasRef && refDoc.Text("policy", "resolve") == "Always"
	if hasSelector {
		always = selectorDoc.Text("policy", "resolve") == "Always"
		hasRef = hasRef && !always
	}
	switch {
	case d.Text("metadata", "deletionTimestamp") != "", filled && !always, !hasRef && !hasSelector:
		return l, false
	case hasRef:
		name := refDoc.Text("name")
		return link{ref, refDoc.Text("policy", "resolution") == "Optional", func(t target) bool { return t.name == name }, "named " + manifest.Quote(name), name}, true
	}
	var related bool
	if entry, found := manifest.Find(selector.Value, "matchControllerRef"); found {
		_ = entry.Value.Decode(&related) // the schema reports what is no boolean
	}
	wanted, owner := textsAt(selector.Value, "matchLabels"), controllerOf(d)
	l = link{Pair: selector, optional: selectorDoc.Text("policy", "resolution") == "Optional", words: "that it selects", standIn: "selected by " + cmp.Or(wanted.String(), "anything")}
	l.matches = func(t target) bool {
		return labels.SelectorFromValidatedSet(wanted).Matches(t.labels) && (!related || owner != "" && owner == t.controller)
	}
	return l, true
}

// follow returns the id or name that an id with its Ref and Selector comes to, or nil.
func (r *converter) follow(d manifest.Document, config manifest.Pair, path, id string, needed bool) *yaml.Node {
	stated, filled := manifest.Find(config.Value, id)
	filled = filled && !manifest.IsNull(stated.Value) && (stated.Value.Kind != yaml.ScalarNode || stated.Value.Value != "")
	l, follows := linkOf(d, config.Value, id, filled)
	switch {
	case !follows && filled:
		return stated.Value
	case !follows:
		d.Fail(config.Key, path+"."+id, "missing; set it, or %sRef or %[1]sSelector", id)
		return nil
	case l.standIn == "":
		return nil // The schema has reported a Ref with no name.
	}
	kind, at := targetKinds()[id], path+"."+l.Key.Value
	found, exists := firstOf(r.targets[kind], l.matches)
	var cluster served
	if !exists {
		cluster = r.served(kind)
		found, exists = firstOf(cluster.targets, l.matches)
	}
	lack := fmt.Sprintf("there is no %s %s in the files", kind.name, l.words)
	if cluster.exists {
		lack += " or the management cluster"
	}
	if exists {
		lack = fmt.Sprintf("%s %s has neither an external name nor a forProvider.name", kind.name, manifest.Quote(found.name))
	}
	certain := exists || cluster.exists
	switch {
	case found.handle != "":
		return manifest.TextNode(found.handle, l.Key.Line)
	case cluster.err != nil:
		d.Fail(l.Key, at, "%s, and the management cluster cannot be asked (%v); mend the kubeconfig, or pass the %s's manifest too", lack, cluster.err, kind.name)
	case !certain && filled:
		d.Note(l.Key, at, lack+", so "+id+" is kept")
		return stated.Value
	case l.optional && !needed && (certain || r.Lookup != nil):
		d.Note(l.Key, at, lack+", and it is optional, so it is left out")
	case certain && l.optional:
		d.Fail(l.Key, at, "%s, and though the reference is optional, no pool can do without it; correct it, or set %s", lack, id)
	case certain:
		d.Fail(l.Key, at, "%s; correct the reference, or set %s", lack, id)
	default:
		d.Note(l.Key, at, fmt.Sprintf("%s, so %s is kept as its name at IONOS Cloud; if that is wrong, pass its manifest too, or set %s", lack, manifest.Quote(l.standIn), id))
		return manifest.TextNode(l.standIn, l.Key.Line)
	}
	return nil
}
