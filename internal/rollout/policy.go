package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/view"
)

const (
	defaultDrainTimeout  = 10 * time.Minute
	defaultUpdateTimeout = time.Hour
)

// Policy is a RolloutPolicy, parsed and with its defaults filled in.
type Policy struct {
	// MaxUnavailable is nil when unstated.
	MaxUnavailable *budget.Limit
	MaxSurge       budget.Limit
	Budgets        []budget.Rule
	MaxFailures    int

	// DrainTimeout is 0 when unstated, as the cluster may state one.
	DrainTimeout      time.Duration
	OnDrainTimeout    v1alpha1.DrainTimeoutAction
	UpdateTimeout     time.Duration
	LoadBalancerDelay time.Duration

	AllowPending, DeleteEmptyDirData, DeleteUnmanagedPods, DeleteLocalVolumes bool
	Exceptions                                                                []Exception
	// ExpectChanges accepts a node that comes back offering less than it did.
	ExpectChanges bool
	// SurgeSingles starts a second pod before a Deployment's only pod is stopped.
	SurgeSingles bool

	OneAtATime string
	Windows    []Window
	Canaries   int
	Soak       time.Duration
	// Gates are only counted here. The runner asks them.
	Gates []v1alpha1.Gate

	// WaitFor selects further pods to protect; it may be nil.
	WaitFor labels.Selector
	// Deadline is how long protected pods may run on after the cordon. Without one they block.
	Deadline *time.Duration

	BeforeDrain, AfterUpdate []Hook
}

// HookKind says what a hook does.
type HookKind int

// The kinds of hook.
const (
	Exec HookKind = iota
	RestartPods
	WaitForPods
)

// Hook is one thing to do for each node.
type Hook struct {
	Kind    HookKind
	Command string
	// Namespace and Selector pick the pods of the other kinds.
	Namespace string
	Selector  labels.Selector
}

// NewPolicy parses a policy, which may be nil.
func NewPolicy(stated *v1alpha1.RolloutPolicy) (Policy, error) {
	stated = cmp.Or(stated, &v1alpha1.RolloutPolicy{})
	p := Policy{
		MaxFailures:         int(ptr.Deref(stated.MaxFailures, 1)),
		DrainTimeout:        ptr.Deref(stated.DrainTimeout, metav1.Duration{}).Duration,
		OnDrainTimeout:      cmp.Or(stated.OnDrainTimeout, v1alpha1.DrainTimeoutDefer),
		UpdateTimeout:       ptr.Deref(stated.UpdateTimeout, metav1.Duration{Duration: defaultUpdateTimeout}).Duration,
		LoadBalancerDelay:   ptr.Deref(stated.LoadBalancerDelay, metav1.Duration{}).Duration,
		AllowPending:        stated.AllowPending,
		DeleteEmptyDirData:  stated.DeleteEmptyDirData,
		DeleteUnmanagedPods: stated.DeleteUnmanagedPods,
		DeleteLocalVolumes:  stated.DeleteLocalVolumes,
		ExpectChanges:       stated.ExpectChanges,
		SurgeSingles:        stated.SingleReplica == v1alpha1.SingleReplicaSurge,
		OneAtATime:          stated.OneAtATime,
		Gates:               stated.Gates,
	}
	if stated.Canary != nil {
		p.Canaries, p.Soak = int(stated.Canary.Nodes), stated.Canary.Soak.Duration
	}
	if err := cmp.Or(
		p.readBudgets(stated),
		parseEach(&p.Windows, "windows[%d]: %w", stated.Windows, newWindow),
		p.readWaitFor(stated),
		parseEach(&p.BeforeDrain, "beforeDrain[%d]: %w", stated.BeforeDrain, newHook),
		parseEach(&p.AfterUpdate, "afterUpdate[%d]: %w", stated.AfterUpdate, newHook),
		parseEach(&p.Exceptions, "exceptions[%d].selector: %w", stated.Exceptions, NewException),
	); err != nil {
		return Policy{}, err
	}
	return p, nil
}

// parseEach parses a list. format gives an error the index of its item.
func parseEach[From, To any](into *[]To, format string, stated []From, parse func(From) (To, error)) error {
	for i, item := range stated {
		parsed, err := parse(item)
		if err != nil {
			return fmt.Errorf(format, i, err)
		}
		*into = append(*into, parsed)
	}
	return nil
}

func (p *Policy) readBudgets(stated *v1alpha1.RolloutPolicy) (err error) {
	if stated.MaxUnavailable != nil {
		limit, err := budget.ParseLimit(*stated.MaxUnavailable)
		if err != nil {
			return fmt.Errorf("maxUnavailable: %w", err)
		}
		p.MaxUnavailable = &limit
	}
	if stated.MaxSurge != nil {
		if p.MaxSurge, err = budget.ParseLimit(*stated.MaxSurge); err != nil {
			return fmt.Errorf("maxSurge: %w", err)
		}
	}
	for i, b := range stated.Budgets {
		rule := budget.Rule{Name: strings.Trim(b.Selector+","+b.Each, ","), Each: b.Each}
		if rule.Limit, err = budget.ParseLimit(b.MaxUnavailable); err != nil {
			return fmt.Errorf("budgets[%d].maxUnavailable: %w", i, err)
		}
		if b.Selector != "" {
			if rule.Selector, err = labels.Parse(b.Selector); err != nil {
				return fmt.Errorf("budgets[%d].selector: %w", i, err)
			}
		}
		p.Budgets = append(p.Budgets, rule)
	}
	return nil
}

func (p *Policy) readWaitFor(stated *v1alpha1.RolloutPolicy) (err error) {
	if stated.WaitFor == nil {
		return nil
	}
	if stated.WaitFor.Deadline != nil {
		p.Deadline = new(stated.WaitFor.Deadline.Duration)
	}
	if stated.WaitFor.Selector != "" {
		if p.WaitFor, err = labels.Parse(stated.WaitFor.Selector); err != nil {
			return fmt.Errorf("waitFor.selector: %w", err)
		}
	}
	return nil
}

func newHook(stated v1alpha1.Hook) (Hook, error) {
	pods, kind := stated.RestartPods, RestartPods
	if pods == nil {
		pods, kind = stated.WaitForPods, WaitForPods
	}
	if pods == nil {
		return Hook{Kind: Exec, Command: stated.Exec}, nil
	}
	selector, err := labels.Parse(pods.Selector)
	return Hook{Kind: kind, Namespace: pods.Namespace, Selector: selector}, err
}

// Protects reports whether an annotation or waitFor says that a pod is to end by itself, however long that takes.
func (p *Policy) Protects(pod *view.Pod) bool {
	return !pod.Pending && (pod.Protected || p.WaitFor != nil && p.WaitFor.Matches(labels.Set(pod.Labels)))
}
