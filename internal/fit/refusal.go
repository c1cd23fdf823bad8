package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"poolwright.dev/poolwright/internal/view"
)

type cause uint8

const (
	none cause = iota
	unselected
	volumeOutOfReach
	notReady
	cordoned
	draining
	tainted
	insufficient
	portTaken
	attachLimit
	noDevice
	claimElsewhere
	unlabelled
	antiAffinityConflict
	affinityUnmet
	skewed
	disallowed
)

// maxReasons keeps a message on one line where every node has a taint of its own.
const maxReasons = 4

// refusal is why a node does not take a pod. The zero value is no refusal.
type refusal struct {
	cause cause
	// transient is set if booking pods, closing nodes or another search could end the refusal.
	transient bool
	subject   string
	taint     *corev1.Taint
	port      *corev1.ContainerPort
}

// same compares two refusals of one cause.
func (r refusal) same(other refusal) bool {
	if r.taint != nil && other.taint != nil {
		return r.taint.MatchTaint(other.taint) && r.taint.Value == other.taint.Value
	}
	return r.subject == other.subject && r.port == other.port
}

// message says what is wrong with some nodes, beginning with a verb.
func (r refusal) message(requests view.Resources, nodes int) string {
	is, has, does, lacks := "are", "have", "do", "lack"
	if nodes == 1 {
		is, has, does, lacks = "is", "has", "does", "lacks"
	}
	switch r.cause {
	case unselected:
		return does + " not match its node selector or affinity"
	case volumeOutOfReach:
		return "cannot reach volume " + r.subject
	case notReady:
		return is + " not Ready"
	case cordoned:
		return is + " cordoned"
	case draining:
		return is + " being drained"
	case tainted:
		return has + " taint " + r.taint.ToString()
	case insufficient:
		return lacks + " " + amount(requests, corev1.ResourceName(r.subject))
	case portTaken:
		return fmt.Sprintf("%s host port %d/%s in use", has, r.port.HostPort, protocolOf(r.port))
	case attachLimit:
		return "can attach no more volumes of " + r.subject
	case noDevice:
		return lacks + " a free device of class " + r.subject
	case claimElsewhere:
		return does + " not hold its ResourceClaim " + r.subject + ", which other pods use"
	case unlabelled:
		return lacks + " label " + r.subject
	case antiAffinityConflict:
		return is + " ruled out by pod anti-affinity on " + r.subject
	case affinityUnmet:
		return does + " not meet its pod affinity on " + r.subject
	case skewed:
		return "would break its topology spread over " + r.subject
	case disallowed:
		return is + " not eligible"
	case none:
	}
	return ""
}

func amount(requests view.Resources, name corev1.ResourceName) string {
	bytes := func(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() }
	switch {
	case name == corev1.ResourcePods:
		return "room for another pod"
	case name == corev1.ResourceCPU && requests.MilliCPU == 1000:
		return "1 CPU"
	case name == corev1.ResourceCPU:
		return strconv.FormatFloat(float64(requests.MilliCPU)/1000, 'f', -1, 64) + " CPUs"
	case name == corev1.ResourceMemory:
		return bytes(requests.Memory) + " of memory"
	case name == corev1.ResourceEphemeralStorage:
		return bytes(requests.Storage) + " of ephemeral storage"
	case strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return bytes(requests.Extended[name]) + " of " + string(name)
	}
	return fmt.Sprintf("%d %s", requests.Extended[name], name)
}

// refusals counts nodes by their reason.
type refusals struct {
	groups []refusalGroup
	others int
}

type refusalGroup struct {
	refusal
	nodes int
}

func (rs *refusals) add(r refusal) {
	sameCause := 0
	for i := range rs.groups {
		if group := &rs.groups[i]; group.cause == r.cause {
			if group.same(r) {
				group.nodes++
				return
			}
			sameCause++
		}
	}
	if sameCause == maxReasons {
		rs.others++
		return
	}
	rs.groups = append(rs.groups, refusalGroup{r, 1})
}

// message lists the commonest reasons first.
func (rs *refusals) message(requests view.Resources) string {
	if len(rs.groups) == 0 {
		return "the cluster has none"
	}
	slices.SortStableFunc(rs.groups, func(a, b refusalGroup) int { return cmp.Or(b.nodes-a.nodes, cmp.Compare(a.cause, b.cause)) })
	var parts []string
	others := rs.others
	for i, group := range rs.groups {
		count := strconv.Itoa(group.nodes)
		switch {
		case i >= maxReasons:
			others += group.nodes
			continue
		case i == 0 && group.nodes == 1:
			count += " node"
		case i == 0:
			count += " nodes"
		}
		parts = append(parts, count+" "+group.message(requests, group.nodes))
	}
	if others > 0 {
		parts = append(parts, fmt.Sprintf("%d cannot take it for other reasons", others))
	}
	return strings.Join(parts, ", ")
}
