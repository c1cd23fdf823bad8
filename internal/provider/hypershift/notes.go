package hypershift

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	notesAnnotation = "poolwright.dev/notes"
	notesVersion    = 1
)

// notes is what Poolwright keeps on a NodePool. Each is written in the same patch as the change
// that it is about, so no crash can part them.
type notes struct {
	Version int `json:"version"`
	// Strategy is the pool's own, while OnDelete stands in for it.
	Strategy *strategy `json:"strategy,omitempty"`
	// Surge counts the replicas that a rollout has added and not yet taken away, and Retired names
	// the Machines for which it has taken one away.
	Surge   int32    `json:"surge,omitempty"`
	Retired []string `json:"retired,omitempty"`
	// Paused holds the pool's own pausedUntil while a shrink has paused it. Retiring names the Machines
	// that such a shrink deletes, for each of which it then takes a replica of the surge away.
	Paused   *string  `json:"paused,omitempty"`
	Retiring []string `json:"retiring,omitempty"`
	// Former holds what the outdated Machines were made with, for a plan that goes back.
	Former []generation `json:"former,omitempty"`
	// HyperShift never removes a label or a taint from a Node, so Poolwright must.
	pool.DroppedMetadata
	// DrainLead lets commands with no file tell when the pool's drain is due.
	DrainLead *metav1.Duration `json:"drainLead,omitempty"`
}

// generation is the Machines that were made with the same settings.
type generation struct {
	Machines []string          `json:"machines"`
	Settings map[string]string `json:"settings"`
}

func (kept notes) madeWith(machine string) map[string]string {
	for _, g := range kept.Former {
		if slices.Contains(g.Machines, machine) {
			return g.Settings
		}
	}
	return nil
}

func (n *nodePool) pausedByUs() bool {
	kept, err := n.notes()
	return err == nil && kept.Paused != nil
}

func (n *nodePool) notes() (kept notes, err error) {
	text, has := n.Metadata.Annotations[notesAnnotation]
	switch {
	case !has:
	case json.Unmarshal([]byte(text), &kept) != nil:
		err = fmt.Errorf("annotation %s of NodePool %s is damaged; remove it, and check the pool's replicas and update strategy", notesAnnotation, n.Metadata.Name)
	case kept.Version != notesVersion:
		err = fmt.Errorf("annotation %s of NodePool %s has version %d, and this program reads %d; use a newer Poolwright", notesAnnotation, n.Metadata.Name, kept.Version, notesVersion)
	}
	return kept, err
}

func (n *nodePool) keep(kept notes) {
	if kept.Version = 0; reflect.ValueOf(kept).IsZero() {
		n.annotate(notesAnnotation, "")
		return
	}
	kept.Version = notesVersion
	text, _ := json.Marshal(kept) // it holds only plain values
	n.annotate(notesAnnotation, string(text))
}

// annotate sets an annotation, or removes it for "".
func (n *nodePool) annotate(key, value string) {
	if value == "" {
		delete(n.Metadata.Annotations, key)
		return
	}
	metav1.SetMetaDataAnnotation(&n.Metadata, key, value)
}
