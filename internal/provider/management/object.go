package management

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// List is the reply to a list request.
type List[T any] struct {
	Items []T `json:"items"`
}

// Metadata is the part of ObjectMeta that providers read or write.
type Metadata struct {
	Name            string                  `json:"name,omitempty"`
	Namespace       string                  `json:"namespace,omitempty"`
	UID             string                  `json:"uid,omitempty"`
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Generation      int64                   `json:"generation,omitempty"`
	Created         metav1.Time             `json:"creationTimestamp,omitzero"`
	Deleted         *metav1.Time            `json:"deletionTimestamp,omitempty"`
	Annotations     map[string]string       `json:"annotations,omitempty"`
	Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// Condition is one of a status.
type Condition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

// Conditions are those of a status.
type Conditions []Condition

// Of returns the condition of a type, which is empty if there is none.
func (cs Conditions) Of(kind string) Condition {
	if i := slices.IndexFunc(cs, func(c Condition) bool { return c.Type == kind }); i >= 0 {
		return cs[i]
	}
	return Condition{}
}

// Owner returns the name of the owner of a kind, or "".
func (m *Metadata) Owner(kind string) string {
	if i := slices.IndexFunc(m.Owners, func(o metav1.OwnerReference) bool { return o.Kind == kind }); i >= 0 {
		return m.Owners[i].Name
	}
	return ""
}

// Brief puts a message on one line. Some have a line for each machine.
func Brief(message string) string {
	const longest = 400
	message = strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".")
	if len(message) > longest {
		return strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}
