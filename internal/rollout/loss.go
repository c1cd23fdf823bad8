package rollout

import "slices"

// LossKind says what sort of thing is lost. The values appear in JSON output.
type LossKind string

// The kinds of loss.
const (
	// DeletedPastBudget is a pod that was deleted after its eviction was refused.
	DeletedPastBudget LossKind = "DeletedPastBudget"
	// LostVolume is a local PersistentVolume on a machine that is destroyed.
	LostVolume LossKind = "LocalVolume"
	// JobAttempt is the pod of a Job that has no retry left.
	JobAttempt LossKind = "JobAttempt"
)

// Loss is harm that the policy allows. A rollout reports each one.
type Loss struct {
	Kind LossKind `json:"kind"`
	// Object is the pod as namespace/name, or the volume's name.
	Object  string `json:"object"`
	Node    string `json:"node"`
	Message string `json:"message"`
}

// LossesOf lists the losses of all the members.
func LossesOf(members []Member) []Loss {
	var losses []Loss
	for i := range members {
		losses = append(losses, members[i].Losses...)
	}
	return losses
}

// recordLoss adds a loss to the record, which is written before the action that causes it begins.
func (s *step) recordLoss(i int, kind LossKind, object, message string) {
	if !slices.ContainsFunc(s.members[i].Losses, func(l Loss) bool { return l.Kind == kind && l.Object == object }) {
		m := s.change(i)
		m.Losses = append(slices.Clip(m.Losses), Loss{kind, object, m.Name, message})
	}
}
