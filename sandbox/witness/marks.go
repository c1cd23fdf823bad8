package witness

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const ownPrefix = "poolwright.dev/"

// marksLeft returns the marks that bear Poolwright's name, and the others that a Node did not have at the start.
func marksLeft(atStart, atEnd map[string]*corev1.Node) []Mark {
	var left []Mark
	for _, name := range slices.Sorted(maps.Keys(atEnd)) {
		var theirs []string
		if node := atStart[name]; node != nil {
			theirs = commonMarks(node)
		}
		for _, what := range slices.Concat(commonMarks(atEnd[name]), ownMarks(atEnd[name])) {
			if !slices.Contains(theirs, what) {
				left = append(left, Mark{name, what})
			}
		}
	}
	return left
}

// commonMarks are those that anyone may have set.
func commonMarks(node *corev1.Node) []string {
	var marks []string
	if node.Spec.Unschedulable {
		marks = append(marks, "a cordon")
	}
	if _, has := node.Labels[corev1.LabelNodeExcludeBalancers]; has {
		marks = append(marks, "label "+corev1.LabelNodeExcludeBalancers)
	}
	for _, shield := range []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"} {
		if _, has := node.Annotations[shield]; has {
			marks = append(marks, "annotation "+shield)
		}
	}
	return marks
}

func ownMarks(node *corev1.Node) []string {
	var marks []string
	for _, taint := range node.Spec.Taints {
		if strings.HasPrefix(taint.Key, ownPrefix) {
			marks = append(marks, "taint "+taint.Key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(node.Annotations)) {
		// These two say whose a host is, and are not a rollout's.
		if strings.HasPrefix(key, ownPrefix) && key != ownPrefix+"host" && key != ownPrefix+"pool-marks" {
			marks = append(marks, "annotation "+key)
		}
	}
	return marks
}
