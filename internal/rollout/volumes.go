package rollout

import (
	"fmt"
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// destroys reports whether the member's machine, or what is on its disks, does not come back.
func (s *step) destroys(m *Member) bool {
	target := s.targetOf(m)
	return target.Destroys || target.Expect == ExpectReplace || m.Retires() || s.removes()
}

// volumesToLose returns the local volumes that would go with the member's machine.
func (s *step) volumesToLose(m *Member, node *view.Node) []view.LocalVolume {
	if node == nil || !s.destroys(m) {
		return nil
	}
	if s.localVolumes == nil {
		s.localVolumes = s.v.LocalVolumes()
	}
	return s.localVolumes[node.Name]
}

// volumeBlockers lists the local volumes that the policy does not let go with the member's machine.
func (s *step) volumeBlockers(m *Member, node *view.Node) []*Blocker {
	if node == nil || !s.destroys(m) {
		return nil
	}
	return s.policyOf(m).VolumeBlockers(s.v, s.volumesToLose(m, node))
}

// VolumeBlockers lists what keeps a machine that holds these volumes from being destroyed.
func (p *Policy) VolumeBlockers(v *view.View, volumes []view.LocalVolume) []*Blocker {
	var found []*Blocker
	for _, kind := range []string{"persistentvolumes", "persistentvolumeclaims"} {
		if v.Unreadable(kind) && !p.DeleteLocalVolumes {
			found = append(found, &Blocker{
				Reason: LocalVolume, Kind: "Resource", Object: kind,
				Message: kind + " may not be read, so nothing tells whether a local volume would be lost",
				Remedy:  "get the right to list and watch them, or pass --delete-local-volumes",
			})
		}
	}
	for _, volume := range volumes {
		if !p.MayDelete(v, volume) {
			found = append(found, &Blocker{
				Reason: LocalVolume, Kind: "PersistentVolume", Object: volume.Name, Workload: "the claims in " + volume.Claim.Namespace,
				Message:   fmt.Sprintf("local volume %s, of claim %s, would be lost with its machine", volume.Name, volume.Claim),
				Remedy:    "move its data and delete the claim, or pass --delete-local-volumes if that data may go",
				Namespace: volume.Claim.Namespace, Labels: v.VolumeClaims[volume.Claim].Labels,
			})
		}
	}
	return found
}

// mountsVolumeToLose reports whether a pod mounts a volume that is lost with its machine, and so can run nowhere else.
func (s *step) mountsVolumeToLose(m *Member, node *view.Node, pod *view.Pod) bool {
	return len(pod.Needs.VolumeClaims) > 0 && slices.ContainsFunc(s.volumesToLose(m, node), func(volume view.LocalVolume) bool {
		return volume.Claim.Namespace == pod.Namespace && slices.Contains(pod.Needs.VolumeClaims, volume.Claim.Name)
	})
}

func (s *step) recordVolumeLosses(i int, node *view.Node) {
	for _, volume := range s.volumesToLose(s.members[i], node) {
		s.recordLoss(i, LostVolume, volume.Name, fmt.Sprintf("local volume %s, of claim %s, is lost with its machine", volume.Name, volume.Claim))
	}
}
