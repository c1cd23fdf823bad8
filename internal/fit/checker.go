package fit

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/view"
)

// checker tries one pod after another against the nodes of an overlay. prepare counts the other pods
// once for each, so that check is cheap.
type checker struct {
	overlay

	group     *view.PodGroup
	selection *view.Selection
	volumes   []volume
	// attachments are the pod's, and attached is scratch space for those of a node.
	attachments, attached []attachment
	devices               []deviceClaim
	allocation            allocation
	deviceUses            map[string]deviceUse
	// extended names the pod's extended resources, in order.
	extended []corev1.ResourceName
	// termsOn holds the terms of other pods that select this one.
	termsOn []view.GroupTerm
	// antiAffinity counts, for each topology key, the pods that this one must not be near.
	antiAffinity []*domainCounts
	// affinity counts, for each required affinity term, the pods that this one must be near.
	affinity []*domainCounts
	// firstOfGroup is set for a pod that matches its own affinity while no other pod does. The scheduler lets it go anywhere.
	firstOfGroup bool
	spreads      []spread

	countsPool countsPool
	matched    []*view.PodGroup
}

func (p *checker) prepare(pod *view.Pod) {
	p.countsPool.used = 0
	p.group = p.view.PodGroupOf(pod)
	p.selection = p.group.Selection()
	p.extended = slices.AppendSeq(p.extended[:0], maps.Keys(pod.Needs.Requests.Extended))
	slices.Sort(p.extended)
	p.volumes = appendVolumes(p.volumes[:0], p.view, pod)
	p.attachments = appendAttachments(p.attachments[:0], p.view, pod)
	p.prepareDevices(pod)
	p.termsOn = p.appendTermsOn(p.termsOn[:0], p.group)
	p.countAntiAffinity()
	p.countAffinity()
	p.countSpreads()
}

// groupsMatching returns a slice that is valid until the next call.
func (p *checker) groupsMatching(selector *view.PodSelector) []*view.PodGroup {
	p.matched = p.appendGroups(p.matched[:0], selector)
	return p.matched
}

// check says why the pod cannot go to a node. The reasons that are hardest to change come first.
func (p *checker) check(index int) refusal {
	if !p.selection.Has(index) {
		return refusal{cause: unselected}
	}
	node := p.view.Nodes()[index]
	for i := range p.volumes {
		if !p.volumes[i].reaches(node) {
			return refusal{cause: volumeOutOfReach, subject: p.volumes[i].name}
		}
	}
	switch {
	case !node.Ready:
		return refusal{cause: notReady}
	case node.Cordoned():
		return refusal{cause: cordoned}
	case p.isClosed(index):
		return refusal{cause: draining}
	}
	if taint := p.group.Needs.Untolerated(node.Taints, nil); taint != nil {
		return refusal{cause: tainted, taint: taint}
	}
	if name := p.shortage(node, index); name != "" {
		return refusal{cause: insufficient, subject: string(name)}
	}
	if port := p.takenPort(node); port != nil {
		return refusal{cause: portTaken, port: port}
	}
	if len(p.attachments)+len(p.devices) > 0 {
		if driver := p.fullDriver(node); driver != "" {
			return refusal{cause: attachLimit, subject: driver}
		}
		if r := p.checkDevices(node); r.cause != none {
			return r
		}
	}
	return p.checkInterPod(index)
}

func (p *checker) checkInterPod(node int) refusal {
	for _, t := range p.antiAffinity {
		if t.at(node) > 0 {
			return refusal{cause: antiAffinityConflict, subject: t.Key, transient: len(t.Members(t.Of(node))) > 1}
		}
	}
	for _, t := range p.affinity {
		if t.Of(node) < 0 {
			return refusal{cause: unlabelled, subject: t.Key}
		}
		if t.at(node) == 0 && !p.firstOfGroup {
			return refusal{cause: affinityUnmet, subject: t.Key, transient: true}
		}
	}
	for _, s := range p.spreads {
		if s.Of(node) < 0 {
			return refusal{cause: unlabelled, subject: s.Key}
		}
		if s.at(node) > s.limit {
			return refusal{cause: skewed, subject: s.Key, transient: true}
		}
	}
	return refusal{}
}

// shortage names a resource that the node has too little of. It compares in place, as Node.Free
// would copy a map for every node with GPUs.
func (p *checker) shortage(node *view.Node, index int) corev1.ResourceName {
	booked := &view.Resources{}
	if r := p.deltaAt(index); r != nil {
		booked = &r.requested
	}
	has, used, wanted := &node.Allocatable, node.Requested(), &p.group.Needs.Requests
	switch {
	case exceeds(wanted.Pods, has.Pods-used.Pods-booked.Pods):
		return corev1.ResourcePods
	case exceeds(wanted.MilliCPU, has.MilliCPU-used.MilliCPU-booked.MilliCPU):
		return corev1.ResourceCPU
	case exceeds(wanted.Memory, has.Memory-used.Memory-booked.Memory):
		return corev1.ResourceMemory
	case exceeds(wanted.Storage, has.Storage-used.Storage-booked.Storage):
		return corev1.ResourceEphemeralStorage
	}
	for _, name := range p.extended {
		if exceeds(wanted.Extended[name], has.Extended[name]-used.Extended[name]-booked.Extended[name]) && !p.providedByDevices(node, name) {
			return name
		}
	}
	return ""
}

// exceeds lets a pod that asks for none of a resource onto a node that is overcommitted in it.
func exceeds(wanted, free int64) bool { return wanted > 0 && wanted > free }

func (p *checker) takenPort(node *view.Node) *corev1.ContainerPort {
	wanted := p.group.Needs.HostPorts
	if len(wanted) == 0 {
		return nil
	}
	changes := cmp.Or(p.deltaAt(node.Index()), &nodeDelta{})
	for i := range wanted {
		binds := func(other *view.Pod) bool {
			return slices.ContainsFunc(other.Needs.HostPorts, func(port corev1.ContainerPort) bool { return portsConflict(&port, &wanted[i]) })
		}
		staysAndBinds := func(other *view.Pod) bool {
			return binds(other) && (!p.ignoreStopping || !other.Stopping()) && !slices.Contains(changes.removed, other)
		}
		if slices.ContainsFunc(node.Pods(), staysAndBinds) || slices.ContainsFunc(changes.booked, binds) {
			return &wanted[i]
		}
	}
	return nil
}

func portsConflict(a, b *corev1.ContainerPort) bool {
	everyAddress := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	return a.HostPort == b.HostPort && protocolOf(a) == protocolOf(b) &&
		(a.HostIP == b.HostIP || everyAddress(a.HostIP) || everyAddress(b.HostIP))
}

func protocolOf(port *corev1.ContainerPort) corev1.Protocol {
	return cmp.Or(port.Protocol, corev1.ProtocolTCP)
}
