package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// Extension is what a provider adds to the reading of files. Every field is optional.
type Extension struct {
	// Values and Keys check what a CRD cannot, by the pattern of a field, such as spec.taints[].key.
	Values, Keys map[string]func(string) error
	// Target describes the provider's pool that a Pool of this name means, so that two Pools cannot
	// mean the same. It returns "" for another provider's Pool.
	Target func(doc Document, name string) (what, remedy string)
	// Complete finishes a Pool that was read from a file.
	Complete func(file string, p *v1alpha1.Pool)
	// NewConverter is called once for each Read.
	NewConverter func(*Reader) Converter
}

// Converter turns the objects of another tool into Pools.
type Converter interface {
	// Accept reports whether it takes a document.
	Accept(Document) bool
	// Finish is called once all files are read, as an object may refer to one in a later file.
	Finish()
}

// AllowUnknownKinds turns the errors about unknown kinds into notes, for files that prove to be another tool's.
func (r *Reader) AllowUnknownKinds() {
	r.Problems = slices.DeleteFunc(r.Problems, func(p Problem) bool {
		doc, unknown := r.unknown[p]
		if unknown && !slices.Contains(r.Set.Omissions, doc.passedOver()) {
			doc.PassOver()
		}
		return unknown
	})
}

// Note records something that a converted Pool leaves out.
func (d Document) Note(at *yaml.Node, path, message string) {
	d.Reader.Set.Omissions = append(d.Reader.Set.Omissions, Problem{Position: d.position(at), Field: path, Message: message})
}

// PassOver notes that the document is no pool.
func (d Document) PassOver() { d.Reader.Set.Omissions = append(d.Reader.Set.Omissions, d.passedOver()) }

func (d Document) passedOver() Problem {
	return Problem{Position: d.position(d.Root), Message: Quote(d.Text("kind")) + " is no pool, so it is passed over"}
}

// Group returns the API group of the document.
func (d Document) Group() string {
	group, _, _ := strings.Cut(d.Text("apiVersion"), "/")
	return group
}

// Check reports where the document departs from the schema of another tool's object.
func (d Document) Check(s *Schema) {
	d.top = s
	d.walk(Pair{d.Root, d.Root}, s, field{})
}
