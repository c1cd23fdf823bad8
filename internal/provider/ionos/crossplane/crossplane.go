// Package crossplane reads the NodePools of Crossplane's IONOS provider as Pools.
package crossplane

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/manifest"
)

// Files returns the rules for an IONOS Pool's fields, and the converter.
func Files() manifest.Extension {
	return manifest.Extension{
		Values: map[string]func(string) error{
			"spec.ionos.lans[].routes[].network": checkNetwork, "spec.ionos.lans[].routes[].gatewayIp": checkAddress, "spec.ionos.publicIps.ips[]": checkAddress,
		},
		Keys: map[string]func(string) error{"spec.ionos.annotations": manifest.CheckLabelKey},
		Target: func(doc manifest.Document, name string) (what, remedy string) {
			if cluster := doc.Text("spec", "ionos", "cluster"); cluster != "" {
				what = fmt.Sprintf("pool %s of IONOS cluster %s", manifest.Quote(name), manifest.Quote(cluster))
			}
			return what, "keep one, or give one pool another name"
		},
		NewConverter: func(r *manifest.Reader) manifest.Converter {
			return &converter{Reader: r, targets: map[targetKind][]target{}, asked: map[targetKind]served{}}
		},
	}
}

func checkNetwork(text string) error {
	if _, err := netip.ParsePrefix(text); err != nil {
		return fmt.Errorf("%s is not a network; write it like 192.0.2.0/24", manifest.Quote(text))
	}
	return nil
}

func checkAddress(text string) error {
	if _, err := netip.ParseAddr(text); err != nil {
		return fmt.Errorf("%s is not an IP address; write it like 198.51.100.1", manifest.Quote(text))
	}
	return nil
}

// converter keeps its objects until all files are read, as a reference may lead into a later one.
type converter struct {
	*manifest.Reader
	pools, templates []manifest.Document
	targets          map[targetKind][]target
	asked            map[targetKind]served
}

// Accept takes any object of Crossplane's or of one of its providers.
func (r *converter) Accept(doc manifest.Document) bool {
	kind := targetKind{doc.Group(), doc.Text("kind")}
	switch {
	case !strings.HasSuffix(kind.group, "crossplane.io"):
		return false
	case kind == targetKind{crossplaneGroup, "NodePool"}:
		r.pools = append(r.pools, doc)
	case slices.Contains(slices.Collect(maps.Values(targetKinds())), kind):
		r.targets[kind] = append(r.targets[kind], targetOf(doc))
	case kind.name == "Composition" && r.Converting:
		r.composition(doc)
	default:
		doc.PassOver()
	}
	return true
}

// composition takes the NodePools that a Composition holds as templates. Only convert does, since
// a template is no pool until its patches are applied.
func (r *converter) composition(doc manifest.Document) {
	before := len(r.templates)
	resources, found := manifest.Find(doc.Root, "spec", "resources")
	for i := 0; found && i < len(resources.Value.Content); i++ {
		entry := doc
		entry.Root = manifest.Resolve(resources.Value.Content[i])
		if entry.Text("base", "kind") != "NodePool" || entry.Text("base", "apiVersion") != crossplaneVersion {
			continue
		}
		t := manifest.Translate(entry)
		for _, key := range []string{"apiVersion", "kind", "metadata.annotations", "spec"} {
			t.Move("base."+key, key)
		}
		t.Move("name", "metadata.name")
		entry.Root = t.To
		r.templates = append(r.templates, entry)
	}
	if len(r.templates) == before {
		doc.PassOver()
	}
}

// Finish implements manifest.Converter.
func (r *converter) Finish() {
	if len(r.pools) > 0 {
		r.AllowUnknownKinds()
	}
	for _, doc := range r.pools {
		r.convert(doc)
	}
	for _, doc := range r.templates {
		before, message := len(r.Problems), "this is a Composition's template, converted without its patches; check the Pool"
		if r.convert(doc); len(r.Problems) > before {
			first := r.Problems[before]
			r.Problems, message = r.Problems[:before], "this Composition's template is passed over, as it is no whole pool without its patches ("+first.Field+": "+first.Message+")"
		}
		doc.Note(doc.Root, "", message)
	}
}
