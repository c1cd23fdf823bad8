package management

import (
	"slices"
	"strings"
)

// List is the reply to a list request.
type List[T any] struct {
	Items []T `json:"items"`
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

// Brief puts a message on one line. Some have a line for each machine.
func Brief(message string) string {
	const longest = 400
	message = strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".")
	if len(message) > longest {
		return strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}
