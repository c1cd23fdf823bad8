package ionos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/pool"
)

// merge makes the changes from seen to want on a pool as it is now, and keeps what others have
// changed meanwhile. While machines are still to be removed, it holds back what must follow that.
func merge(now, seen, want properties, shrinking bool) properties {
	next := now
	next.Labels, next.Annotations = mergeMap(now.Labels, seen.Labels, want.Labels), mergeMap(now.Annotations, seen.Annotations, want.Annotations)
	next.Taints = append(pool.WithoutTaints(now.Taints, slices.Concat(seen.Taints, want.Taints)), want.Taints...)
	next.ServerType, next.Window = cmp.Or(want.ServerType, now.ServerType), cmp.Or(want.Window, now.Window)
	// The order of the LANs is that of the nodes' interfaces, so the same LANs keep theirs.
	if lansText(seen.LANs) != lansText(want.LANs) {
		next.LANs = want.LANs
	}
	if shrinking {
		return next
	}
	next.NodeCount, next.Bounds = targetCount(now, want), want.Bounds
	if setText(seen.PublicIPs) != setText(want.PublicIPs) {
		next.PublicIPs = want.PublicIPs
	}
	if older(now.K8sVersion, want.K8sVersion) {
		next.K8sVersion = want.K8sVersion
	}
	return next
}

// targetCount leaves an autoscaled pool its live count, as far as the bounds allow.
func targetCount(now, want properties) int32 {
	if want.Bounds.on() {
		return min(max(now.NodeCount, want.Bounds.Min), want.Bounds.Max)
	}
	return want.NodeCount
}

func mergeMap(now, seen, want map[string]string) map[string]string {
	return labels.Merge(pool.WithoutKeys(now, labels.Set(seen).Has), want)
}

// differences names what a pool lacks of what was asked for. The autoscaler's count is none of it.
func differences(has, asked properties) (fields []string) {
	show := func(p properties) map[string]string {
		var taints []string
		for _, t := range p.Taints {
			taints = append(taints, t.ToString())
		}
		shown := map[string]string{
			"labels": mapText(p.usersLabels()), "annotations": mapText(p.Annotations), "taints": setText(taints), "autoscaling": fmt.Sprint(p.Bounds),
		}
		if !asked.Bounds.on() {
			shown["size"] = fmt.Sprint(p.NodeCount)
		}
		for _, setting := range shapeOf(p).Settings {
			if setting.Fixed == "" && setting.Field != "ionos.annotations" {
				shown[setting.Field] = setting.Value
			}
		}
		return shown
	}
	shown := show(has)
	for field, value := range show(asked) {
		if value != "" && shown[field] != value {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

const (
	notesKey     = "poolwright.dev/notes"
	notesVersion = 1
)

// notes are what a run that is killed must leave to the next. They live in an annotation of the pool.
type notes struct {
	Version int `json:"version"`
	pool.DroppedMetadata
	// Upgrade is the version that we asked for. It tells an upgrade that is yet to show from
	// maintenance that left some nodes behind.
	Upgrade string `json:"upgrade,omitempty"`
}

func (p properties) notes() (kept notes, _ error) {
	text := p.Annotations[notesKey]
	if text != "" && (json.Unmarshal([]byte(text), &kept) != nil || kept.Version != notesVersion) {
		return notes{}, fmt.Errorf("pool %s: its annotation %s is damaged, or from a newer release; upgrade Poolwright, or remove it", p.Name, notesKey)
	}
	return kept, nil
}

// noting returns next with the notes that the change from now calls for.
func noting(now, next properties, step pool.Step) (properties, error) {
	kept, err := now.notes()
	if step.Kind == pool.Forget {
		kept.DroppedMetadata = pool.DroppedMetadata{}
	}
	kept.TrackDropped(pool.NodeMetadata{Labels: now.usersLabels(), Taints: now.Taints}, pool.NodeMetadata{Labels: next.Labels, Taints: next.Taints})
	if next.K8sVersion != now.K8sVersion {
		kept.Upgrade = next.K8sVersion
	} else if kept.Upgrade != now.K8sVersion {
		kept.Upgrade = ""
	}
	if next.Annotations = withoutKeys(next.Annotations, notesKey); len(kept.DroppedLabels)+len(kept.DroppedTaints)+len(kept.Upgrade) > 0 {
		kept.Version = notesVersion
		text, _ := json.Marshal(kept) // it holds only plain values
		next.Annotations = labels.Merge(next.Annotations, map[string]string{notesKey: string(text)})
	}
	return next, err
}
