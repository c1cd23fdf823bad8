package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/view"
)

// restart is what a restartPods hook found on the node.
type restart struct {
	old     []string
	daemons int
}

// runHooks works through the hooks of one phase, and says what the current one waits for.
func (s *step) runHooks(i int, node *view.Node, phase string, hooks []Hook) string {
	for s.members[i].Hook < len(hooks) {
		place := s.members[i].Hook
		hook, waiting := &hooks[place], ""
		switch hook.Kind {
		case Exec:
			step := fmt.Sprintf("%s-%d", phase, place+1)
			if m := s.members[i]; m.Running == "" && s.state.Host != "" {
				s.change(i).Running = s.state.Host
			}
			s.do(Action{Verb: RunHook, Member: i, Node: node, Command: hook.Command, Step: step, Resumed: s.members[i].scratch.mayHaveRun})
			// The command itself may hold a secret, so it is not shown.
			waiting = "hook " + step + " to end"
		case RestartPods:
			waiting = s.restartPods(i, node, hook)
		case WaitForPods:
			waiting = s.waitForPods(i, hook)
		}
		if waiting != "" {
			return waiting
		}
		m := s.change(i)
		m.Hook, m.scratch.restarting = place+1, nil
	}
	return ""
}

func (h *Hook) selects(pod *view.Pod) bool {
	return pod.Namespace == h.Namespace && h.Selector.Matches(labels.Set(pod.Labels))
}

func (s *step) restartPods(i int, node *view.Node, hook *Hook) string {
	found := s.members[i].scratch.restarting
	if found == nil {
		found = findPods(node, hook)
		s.editScratch(i).restarting = found
	}
	waiting, ready := "", 0
	for _, pod := range node.Pods() {
		switch {
		case slices.Contains(found.old, pod.UID):
			waiting = fmt.Sprintf("pod %s to stop", pod.Key)
			if pod.Stopping() {
				continue
			}
			// A DaemonSet's pod was just down with its node, so its disruption budget protects nothing.
			if pod.Daemon {
				s.do(Action{Verb: DeletePod, Member: i, Node: node, Pod: pod})
			} else if node.Cordoned() {
				s.evict(i, node, pod)
			}
		case pod.Daemon && pod.Healthy() && hook.selects(pod):
			ready++
		}
	}
	if waiting == "" && ready < found.daemons {
		waiting = fmt.Sprintf("the restarted pods %s in %s to be ready", hook.Selector, hook.Namespace)
	}
	return waiting
}

func findPods(node *view.Node, hook *Hook) *restart {
	found := &restart{}
	for _, pod := range node.Pods() {
		if !hook.selects(pod) || !pod.Daemon && !node.Cordoned() {
			continue
		}
		found.old = append(found.old, pod.UID)
		if pod.Daemon && !pod.Stopping() {
			found.daemons++
		}
	}
	return found
}

func (s *step) waitForPods(i int, hook *Hook) string {
	// The awaited pods may need this very node, as a storage daemon with a local disk does.
	if m := s.members[i]; m.Phase == Verifying && !m.Schedulable {
		s.change(i).Schedulable = true
	}
	waiting := fmt.Sprintf("a pod %s in %s to exist", hook.Selector, hook.Namespace)
	for pod := range s.v.PodsMatching(hook.Namespace, hook.Selector) {
		if !pod.Healthy() {
			return fmt.Sprintf("pod %s to be ready", pod.Key)
		}
		waiting = ""
	}
	return waiting
}

// restartedDaemons names the DaemonSets whose pods on node the hooks restart.
func restartedDaemons(node *view.Node, hooks []Hook) []string {
	var names []string
	for i := range hooks {
		for _, pod := range node.Pods() {
			if hooks[i].Kind == RestartPods && pod.Daemon && hooks[i].selects(pod) {
				names = append(names, pod.Workload.String())
			}
		}
	}
	return names
}
