package manifest

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// crossplaneInput is what is kept until all files are read, as a reference may lead into a later one.
type crossplaneInput struct {
	pools, templates []document
	targets          map[targetKind][]target
	lookup           Lookup
	served           map[targetKind]served
	// strangers holds the problems that only say that a kind is unknown, each with its note.
	strangers map[Problem]Problem
}

func newCrossplaneInput() crossplaneInput {
	return crossplaneInput{targets: map[targetKind][]target{}, served: map[targetKind]served{}, strangers: map[Problem]Problem{}}
}

func (d document) group() string {
	group, _, _ := strings.Cut(d.text("apiVersion"), "/")
	return group
}

func (d document) note(at *yaml.Node, path, message string) {
	d.reader.set.Omissions = append(d.reader.set.Omissions, Problem{Position: d.position(at), Field: path, Message: message})
}

func (d document) passedOver() Problem {
	return Problem{Position: d.position(d.root), Message: quote(d.text("kind")) + " is no pool, so it is passed over"}
}

// crossplaneObject takes any object of Crossplane's or of one of its providers.
func (r *reader) crossplaneObject(doc document) {
	kind := targetKind{doc.group(), doc.text("kind")}
	switch {
	case kind == targetKind{crossplaneGroup, "NodePool"}:
		r.crossplane.pools = append(r.crossplane.pools, doc)
	case slices.Contains(slices.Collect(maps.Values(targetKinds())), kind):
		r.crossplane.targets[kind] = append(r.crossplane.targets[kind], targetOf(doc))
	case kind.name == "Composition" && r.converting:
		r.composition(doc)
	default:
		r.set.Omissions = append(r.set.Omissions, doc.passedOver())
	}
}

// composition takes the NodePools that a Composition holds as templates. Only convert does, since
// a template is no pool until its patches are applied.
func (r *reader) composition(doc document) {
	before := len(r.crossplane.templates)
	resources, found := find(doc.root, "spec", "resources")
	for i := 0; found && i < len(resources.value.Content); i++ {
		entry := doc
		entry.root = resolve(resources.value.Content[i])
		if entry.text("base", "kind") != "NodePool" || entry.text("base", "apiVersion") != crossplaneVersion {
			continue
		}
		t := translate(entry)
		for _, key := range []string{"apiVersion", "kind", "metadata.annotations", "spec"} {
			t.move("base."+key, key)
		}
		t.move("name", "metadata.name")
		entry.root = t.to
		r.crossplane.templates = append(r.crossplane.templates, entry)
	}
	if len(r.crossplane.templates) == before {
		r.set.Omissions = append(r.set.Omissions, doc.passedOver())
	}
}

// stranger reports an object of an unknown kind, which is a fault unless the files turn out to be Crossplane's.
func (r *reader) stranger(doc document, report func()) {
	before := len(r.problems)
	report()
	for _, p := range r.problems[before:] {
		r.crossplane.strangers[p] = doc.passedOver()
	}
}

func (r *reader) convertCrossplane() {
	if len(r.crossplane.pools) > 0 {
		r.problems = slices.DeleteFunc(r.problems, func(p Problem) bool {
			note, strange := r.crossplane.strangers[p]
			if strange && !slices.Contains(r.set.Omissions, note) {
				r.set.Omissions = append(r.set.Omissions, note)
			}
			return strange
		})
	}
	for _, doc := range r.crossplane.pools {
		r.crossplanePool(doc)
	}
	for _, doc := range r.crossplane.templates {
		before, message := len(r.problems), "this is a Composition's template, converted without its patches; check the Pool"
		if r.crossplanePool(doc); len(r.problems) > before {
			first := r.problems[before]
			r.problems, message = r.problems[:before], "this Composition's template is passed over, as it is no whole pool without its patches ("+first.Field+": "+first.Message+")"
		}
		doc.note(doc.root, "", message)
	}
}
