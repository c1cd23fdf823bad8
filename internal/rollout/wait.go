package rollout

import (
	"fmt"

	"poolwright.dev/poolwright/internal/view"
)

// Wait is what one member waits for. It is put into words only when someone looks.
type Wait struct {
	Member int
	// Budget is the disruption budget that holds up the drain, if one does.
	Budget view.Key
	// Workload is the one whose pod the drain waits for, if any.
	Workload view.Workload

	left, of int
	// pod is the subject of cause.
	pod   view.Key
	cause string
	text  string
}

func (w Wait) String() string {
	text := "waiting for " + w.text
	switch {
	case w.Budget != view.Key{} && w.pod != view.Key{}:
		text = fmt.Sprintf("budget %s allows 0 until %s %s", w.Budget, w.pod.Name, w.cause)
	case w.Budget != view.Key{} && w.cause != "":
		text = fmt.Sprintf("budget %s allows 0 until %s", w.Budget, w.cause)
	case w.Budget != view.Key{}:
		text = fmt.Sprintf("budget %s allows 0", w.Budget)
	case w.pod != view.Key{}:
		text = fmt.Sprintf("%s %s", w.pod, w.cause)
	}
	if w.left > 0 {
		return fmt.Sprintf("%d of %d pods left: %s", w.left, w.of, text)
	}
	return text
}
