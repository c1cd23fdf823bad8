package forecast

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
)

const (
	// maxRounds bounds the simulations, each of which may show a blocker that another had hidden.
	maxRounds = 6
	// maxExceptions is how many a person would read. Beyond it, the settings are for every pod.
	maxExceptions = 20
	// suggestedDeadline is how long protected pods get to end.
	suggestedDeadline = time.Hour
	shownNames        = 3
)

// Workaround is the settings with which a blocked rollout got further in a simulation.
type Workaround struct {
	// Flags are to be added to the command, and Policy, which is YAML, to the policy.
	Flags  []string `json:"flags,omitempty"`
	Policy string   `json:"policy,omitempty"`
	// Costs says what harm the settings allow.
	Costs []string `json:"costs"`
	// Left names the nodes that no setting frees.
	Left []string `json:"nodesLeft,omitempty"`
}

// remedy is the setting that lifts one kind of blocker. It has either a grant or a change.
type remedy struct {
	// flag does the same for every pod, and line is the same as YAML.
	flag, line string
	grant      func(*v1alpha1.Exception)
	change     func(*rollout.Spec, *rollout.Policy)
	// cost follows the names of the objects.
	cost string
}

var (
	allowPending = &remedy{
		flag: "--allow-pending", line: "allowPending: true", cost: "down until there is room, or its node is back",
		grant: func(e *v1alpha1.Exception) { e.AllowPending = new(true) },
	}
	deleteEmptyDirs = &remedy{
		flag: "--delete-emptydir-data", line: "deleteEmptyDirData: true", cost: "emptyDir data is deleted",
		grant: func(e *v1alpha1.Exception) { e.DeleteEmptyDirData = new(true) },
	}
	deleteUnmanaged = &remedy{
		flag: "--delete-unmanaged-pods", line: "deleteUnmanagedPods: true", cost: "deleted, and not created again",
		grant: func(e *v1alpha1.Exception) { e.DeleteUnmanagedPods = new(true) },
	}
	deleteVolumes = &remedy{
		flag: "--delete-local-volumes", line: "deleteLocalVolumes: true", cost: "the volume's data is lost",
		grant: func(e *v1alpha1.Exception) { e.DeleteLocalVolumes = new(true) },
	}
	force = &remedy{
		line: "onDrainTimeout: Force", cost: "pods are deleted past their disruption budget, after the drain timeout",
		grant: func(e *v1alpha1.Exception) { e.OnDrainTimeout = v1alpha1.DrainTimeoutForce },
	}
	surge = &remedy{
		line: "singleReplica: Surge", cost: "a second pod runs beside the only one for a moment",
		change: func(_ *rollout.Spec, p *rollout.Policy) { p.SurgeSingles = true },
	}
	deadline = &remedy{
		line: "waitFor: {deadline: 1h}", cost: "stopped if still running an hour after the cordon",
		change: func(_ *rollout.Spec, p *rollout.Policy) { p.Deadline = new(suggestedDeadline) },
	}
	includeCordoned = &remedy{
		flag: "--include-cordoned", cost: "updated, though someone else cordoned it",
		change: func(s *rollout.Spec, _ *rollout.Policy) { s.IncludeCordoned = true },
	}
)

func remedyOf(b *rollout.Blocker) *remedy {
	switch {
	case b.Reason == rollout.LocalVolume && b.Kind == "PersistentVolume":
		return deleteVolumes
	case b.Reason == rollout.LocalVolume && b.Kind == "Pod":
		return allowPending
	case b.Reason == rollout.BudgetAllowsNone && strings.Contains(b.Remedy, surge.line):
		return surge
	}
	return map[rollout.Reason]*remedy{
		rollout.NoRoom: allowPending, rollout.EmptyDirData: deleteEmptyDirs, rollout.UnmanagedPod: deleteUnmanaged,
		rollout.BudgetAllowsNone: force, rollout.MultipleBudgets: force, rollout.UnhealthyWorkload: force,
		rollout.ProtectedPod: deadline, rollout.CordonedByOthers: includeCordoned,
	}[b.Reason]
}

// settings is the workaround as far as it has been found.
type settings struct {
	remedies   []*remedy
	objects    map[*remedy][]string
	exceptions []rollout.Exception
	// hasMigratedPods is set if the cluster has pods, such as VMs, that only their emptyDirs keep from being evicted.
	hasMigratedPods bool
}

// workaround lifts each blocker of a forecast with the least harmful setting, until no setting helps further.
func (in input) workaround(ctx context.Context, blocked *Result) (*Workaround, error) {
	found, result := &settings{objects: map[*remedy][]string{}}, blocked
	for pod := range in.v.Pods() {
		found.hasMigratedPods = found.hasMigratedPods || len(blocked.Blockers) > 0 && pod.EmptyDir && pod.Operator != nil && in.v.WebhookOf(pod) != ""
	}
	for round := 0; round < maxRounds && found.addRemedies(result.Blockers, in.state.Spec.Targets); round++ {
		var err error
		if result, err = in.try(ctx, func(s *simulation) { found.apply(&s.state.Spec) }); err != nil {
			return nil, err
		}
	}
	if len(result.Left) >= len(blocked.Left) {
		return nil, nil
	}
	return found.workaround(result.Left), nil
}

// addRemedies adds what these blockers need, and reports whether that is anything new.
func (s *settings) addRemedies(blockers []rollout.Blocker, targets []rollout.Target) (added bool) {
	for i := range blockers {
		b := &blockers[i]
		c := remedyOf(b)
		if c == nil || slices.Contains(s.objects[c], b.Object) {
			continue
		}
		if added = true; !slices.Contains(s.remedies, c) {
			s.remedies = append(s.remedies, c)
		}
		s.objects[c] = append(append(s.objects[c], b.Object), b.Objects...)
		if c.grant != nil && (s.hasMigratedPods || len(s.exceptions) <= maxExceptions) {
			c.grant(s.exceptionFor(b, targets))
		}
	}
	return added
}

// exceptionFor returns the exception that will hold for a blocker's pods. As only the first match does,
// a new one begins with what the policy already grants them.
func (s *settings) exceptionFor(b *rollout.Blocker, targets []rollout.Target) *v1alpha1.Exception {
	matches := func(e rollout.Exception) bool { return e.Matches(b.Namespace, b.Labels) }
	if i := slices.IndexFunc(s.exceptions, matches); i >= 0 {
		return &s.exceptions[i].Exception
	}
	var stated v1alpha1.Exception
	for t := range targets {
		if i := slices.IndexFunc(targets[t].Policy.Exceptions, matches); i >= 0 {
			stated = targets[t].Policy.Exceptions[i].Exception
		}
	}
	stated.Namespace, stated.Selector = b.Namespace, selectorFor(b.Labels)
	exception, err := rollout.NewException(stated)
	if err != nil {
		// A file can hold labels that no API server would have taken.
		stated.Selector = ""
		exception, _ = rollout.NewException(stated)
	}
	s.exceptions = append(s.exceptions, exception)
	return &s.exceptions[len(s.exceptions)-1].Exception
}

// selectorFor picks the labels that name an application, and that its next pods will have too.
func selectorFor(set map[string]string) string {
	lasting := labels.Set{}
	for key, value := range set {
		if slices.Contains([]string{"app", "k8s-app", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component"}, key) {
			lasting[key] = value
		}
	}
	if len(lasting) > 0 {
		return lasting.String()
	}
	for key, value := range set {
		if !slices.ContainsFunc([]string{"hash", "uid", "index", "pod-name"}, func(suffix string) bool { return strings.HasSuffix(key, suffix) }) {
			lasting[key] = value
		}
	}
	return lasting.String()
}

// forAll reports whether the grants are for every pod: where flags say it all, or exceptions would be too many.
func (s *settings) forAll() bool {
	if s.hasMigratedPods && slices.Contains(s.remedies, deleteEmptyDirs) {
		return false
	}
	return len(s.exceptions) > maxExceptions || !slices.ContainsFunc(s.remedies, func(c *remedy) bool { return c.flag == "" })
}

func (s *settings) apply(spec *rollout.Spec) {
	var all v1alpha1.Exception
	for _, c := range s.remedies {
		if c.grant != nil {
			c.grant(&all)
		}
	}
	for i := range spec.Targets {
		p := &spec.Targets[i].Policy
		for _, c := range s.remedies {
			if c.change != nil {
				c.change(spec, p)
			}
		}
		if !s.forAll() {
			p.Exceptions = slices.Concat(s.exceptions, p.Exceptions)
			continue
		}
		p.AllowPending, p.DeleteEmptyDirData = p.AllowPending || all.AllowPending != nil, p.DeleteEmptyDirData || all.DeleteEmptyDirData != nil
		p.DeleteUnmanagedPods, p.DeleteLocalVolumes = p.DeleteUnmanagedPods || all.DeleteUnmanagedPods != nil, p.DeleteLocalVolumes || all.DeleteLocalVolumes != nil
		p.OnDrainTimeout = cmp.Or(all.OnDrainTimeout, p.OnDrainTimeout)
	}
}

func (s *settings) workaround(left []string) *Workaround {
	result := &Workaround{Left: left}
	flags := s.forAll() && !slices.ContainsFunc(s.remedies, func(c *remedy) bool { return c.flag == "" })
	for _, c := range s.remedies {
		result.Costs = append(result.Costs, rollout.SomeOf(slices.Compact(slices.Sorted(slices.Values(s.objects[c]))), shownNames)+": "+c.cost)
		switch {
		case flags || c.line == "":
			result.Flags = append(result.Flags, c.flag)
		case s.forAll() || c.grant == nil:
			result.Policy += c.line + "\n"
		}
	}
	if s.forAll() || len(s.exceptions) == 0 {
		return result
	}
	result.Policy += "exceptions:\n"
	for i := range s.exceptions {
		// JSON is YAML too, and keeps any label's text a string.
		line, _ := json.Marshal(s.exceptions[i].Exception)
		result.Policy += fmt.Sprintf("- %s\n", line)
	}
	return result
}
