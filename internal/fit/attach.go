package fit

import (
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// attachment is a volume that counts towards its CSI driver's limit on a node.
type attachment struct{ driver, volume string }

// appendAttachments adds those of a pod that the list lacks.
func appendAttachments(list []attachment, v *view.View, pod *view.Pod) []attachment {
	for claim := range pod.Needs.VolumeClaimCount() {
		name := v.VolumeName(pod, claim)
		if a := (attachment{v.Volumes[name].Driver, name}); a.driver != "" && !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	return list
}

// fullDriver names a CSI driver that cannot attach the pod's volumes to a node. A volume that
// another pod has there already takes no further slot.
func (p *checker) fullDriver(node *view.Node) string {
	most := node.VolumeClaimCount() + len(p.attachments)
	for _, pod := range p.bookedOn(node.Index()) {
		most += pod.Needs.VolumeClaimCount()
	}
	for _, wanted := range p.attachments {
		// Most nodes are far from their limit, and their pods need not be read.
		if limit, limited := p.view.AttachLimit(node, wanted.driver); limited && most > limit && p.overfills(node, wanted, limit) {
			return wanted.driver
		}
	}
	return ""
}

func (p *checker) overfills(node *view.Node, wanted attachment, limit int) bool {
	p.attached = p.attached[:0]
	for pod := range p.podsOn(node) {
		p.attached = appendAttachments(p.attached, p.view, pod)
	}
	if slices.Contains(p.attached, wanted) {
		return false
	}
	count := 0
	for i, a := range slices.Concat(p.attached, p.attachments) {
		if a.driver == wanted.driver && (i < len(p.attached) || !slices.Contains(p.attached, a)) {
			count++
		}
	}
	return count > limit
}
