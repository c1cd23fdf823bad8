// Package manifest turns files into Pools, and reports every fault with its file, line and field.
package manifest

import (
	"io"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// Set is what some files hold, in the order read.
type Set struct {
	Pools []v1alpha1.Pool
	// UpdateConfig is the data of kube-system/ibm-cluster-update-configuration, or nil if no file
	// holds that ConfigMap.
	UpdateConfig map[string]string
	// Malformed are the entries of UpdateConfig that a rollout would pass over with a warning.
	Malformed Problems
	// Policies are the places of rollout policies that stand outside any Pool. They are checked, so
	// that a folder can hold them, but take effect only through ReadPolicy.
	Policies []Position
	// Omissions name what a converted object holds and its Pool does not.
	Omissions Problems

	// converted holds, by name, where the Pools came from that were another tool's objects.
	converted map[string]*translation
}

// Read reads files, folders and, for the path "-", stdin. A faulty input gives Problems and no Set.
func Read(paths []string, stdin io.Reader) (*Set, error) { return ReadWith(paths, stdin, nil) }

// ReadWith is Read with a management cluster to ask for what Crossplane's references do not find in the files.
func ReadWith(paths []string, stdin io.Reader, lookup Lookup) (*Set, error) {
	r, err := newReader(stdin)
	if err != nil {
		return nil, err
	}
	r.crossplane.lookup = lookup
	return r.readAll(paths)
}

// Convert is Read for files that were written for another tool: it passes over their other objects.
func Convert(paths []string, stdin io.Reader) (*Set, error) {
	r, err := newReader(stdin)
	if err != nil {
		return nil, err
	}
	r.converting = true
	return r.readAll(paths)
}

func (r *reader) readAll(paths []string) (*Set, error) {
	for _, path := range paths {
		r.readPath(path, r.object)
	}
	r.convertCrossplane()
	if len(paths) > 0 && r.objects == 0 && len(r.problems) == 0 {
		r.report(Problem{Position: Position{File: displayName(paths[0])}, Message: "there is no document in it; name a file that holds a Pool"})
	}
	if len(r.problems) > 0 {
		return nil, append(r.problems, r.set.Malformed...)
	}
	return &r.set, nil
}

// ReadPolicy reads a file, or stdin for "-", that holds what a Pool's spec.rollout holds.
func ReadPolicy(path string, stdin io.Reader) (*v1alpha1.RolloutPolicy, error) {
	r, err := newReader(stdin)
	if err != nil {
		return nil, err
	}
	policy := &v1alpha1.RolloutPolicy{}
	r.readFile(path, func(doc document) {
		r.objects++
		switch {
		case r.objects > 1:
			doc.fail(doc.root, field{}, "a policy file holds one document, and this is another; merge them")
		case doc.text("kind") != "":
			doc.fail(doc.root, field{}, "this is a %s, not a policy; keep only the settings of spec.rollout, or pass a Pool with -f", quote(doc.text("kind")))
		default:
			policy = r.policy(doc)
		}
	})
	// A failed pipe or template leaves such a file, which would drop a Pool's budgets and windows.
	if r.objects == 0 && len(r.problems) == 0 {
		r.report(Problem{Position: Position{File: displayName(path)}, Message: "there is no setting in it; write some, or {} for the defaults"})
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return policy, nil
}

// CheckPool applies the rules of a file to a Pool that was made or changed in memory.
func CheckPool(pool *v1alpha1.Pool) error {
	return checkValue(pool, func(r *reader, doc document) { r.pool(doc) })
}

// CheckPolicy applies the rules of a file to a policy that was made or changed in memory.
func CheckPolicy(policy *v1alpha1.RolloutPolicy) error {
	return checkValue(policy, func(r *reader, doc document) { r.policy(doc) })
}
