package view

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// MaintenanceAnnotation holds a Node's Maintenance.
	MaintenanceAnnotation = "poolwright.dev/maintenance"
	// MaintenanceVersion is the format that this program writes, and the latest that it reads.
	MaintenanceVersion = 1
)

// MaintenanceState is how far a node has been taken out.
type MaintenanceState string

// The states.
const (
	// Requested asks the running rollout for a slot. The rollout grants one by cordoning the node.
	Requested MaintenanceState = "requested"
	Draining  MaintenanceState = "draining"
	Drained   MaintenanceState = "drained"
	// Returning means that the node takes pods again, and those tied to it are not back yet.
	Returning MaintenanceState = "returning"
)

// Maintenance says that a person has taken a node out. It owns its marks, so to every rollout they are someone else's.
type Maintenance struct {
	Version int              `json:"version"`
	State   MaintenanceState `json:"state"`
	By      string           `json:"by,omitempty"`
	Reason  string           `json:"reason,omitempty"`
	Since   time.Time        `json:"since"`
	// Marks lists those that it owns. Inherited lists those of them that a rollout had left on the node.
	Marks     string `json:"marks,omitempty"`
	Inherited string `json:"inherited,omitempty"`

	// The rest is what the node has to offer again when it returns.
	Excused  []string   `json:"excused,omitempty"`
	Capacity *Capacity  `json:"capacity,omitempty"`
	Tied     []TiedPods `json:"tied,omitempty"`
}

func (m *Maintenance) String() string {
	text := fmt.Sprintf("taken out by %s on %s", m.By, m.Since.UTC().Format("2006-01-02 15:04 MST"))
	if m.Reason != "" {
		text += " (" + m.Reason + ")"
	}
	return text
}

// Uncordons reports whether its end takes the node's cordon away. The receiver may be nil.
func (m *Maintenance) Uncordons() bool {
	return m != nil && (ParseMarks(m.Marks) &^ ParseMarks(m.Inherited)).Has(Cordon)
}

// maintenanceOf returns nil for a Node that has none. A damaged one keeps its node out until someone gives it back.
func maintenanceOf(n *corev1.Node) *Maintenance {
	text, has := n.Annotations[MaintenanceAnnotation]
	if !has {
		return nil
	}
	var m Maintenance
	if json.Unmarshal([]byte(text), &m) != nil || m.Version != MaintenanceVersion {
		return &Maintenance{Version: m.Version, State: Drained, By: "someone", Since: m.Since, Marks: (Cordon | Shields).String()}
	}
	return &m
}

// InMaintenance reports whether the node is out. Whoever uncordons it ends that.
func (n *Node) InMaintenance() bool {
	return n.Maintenance != nil && n.Maintenance.State != Requested && n.Cordoned()
}

// SetMaintenance edits n so that it has m, which may be nil, with the wanted marks and no others of its own.
// It takes those over from a rollout that has left them, and hands them back if the drain is given up.
func SetMaintenance(n *corev1.Node, m *Maintenance, wanted Marks) {
	present, ours := marksOf(n)
	var owned, inherited Marks
	if old := maintenanceOf(n); old != nil {
		owned, inherited = ParseMarks(old.Marks)&present, ParseMarks(old.Inherited)&present
	}
	for _, spec := range markSpecs {
		switch mark := spec.mark; {
		case wanted.Has(mark) && !present.Has(mark):
			spec.set(n, true)
			owned, ours = owned|mark, ours&^mark
		case wanted.Has(mark) && ours.Has(mark):
			owned, inherited, ours = owned|mark, inherited|mark, ours&^mark
		case !wanted.Has(mark) && inherited.Has(mark):
			owned, inherited, ours = owned&^mark, inherited&^mark, ours|mark
		case !wanted.Has(mark) && owned.Has(mark):
			spec.set(n, false)
			owned &^= mark
		}
	}
	setKey(&n.Annotations, OwnedAnnotation, ours.String(), ours != 0)
	if m != nil {
		m = new(*m)
		if m.Marks, m.Inherited = owned.String(), inherited.String(); m.State == Drained {
			m.Inherited = ""
		}
	}
	storeMaintenance(n, m)
}

func storeMaintenance(n *corev1.Node, m *Maintenance) {
	text, _ := json.Marshal(m) // It holds only plain values.
	setKey(&n.Annotations, MaintenanceAnnotation, string(text), m != nil)
}

// WithMaintenance returns the node as it would be after SetMaintenance, for simulations.
func (n *Node) WithMaintenance(m *Maintenance, wanted Marks) *Node {
	changed, stub := *n, n.MarksOnly()
	SetMaintenance(stub, m, wanted)
	changed.Marks, changed.Ours = marksOf(stub)
	changed.Taints, changed.Maintenance = stub.Spec.Taints, maintenanceOf(stub)
	return &changed
}
