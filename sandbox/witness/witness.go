// Package witness watches a rollout from outside and says whether it kept its promises.
//
// It sees only the API server and shares no code with the product. It records every version of
// every Node, Pod and PodDisruptionBudget, and judges them afterwards in the order of their
// resource versions, so a verdict never depends on which watch was quicker.
package witness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
)

// Options say what the rollout has promised.
type Options struct {
	Budgets []Budget
	// AuditLog is the path of the API server's audit log. Without one, no calls are counted.
	AuditLog string
	// OnlyDisruptions excuses a shortfall if the lost pod was neither deleted nor on a machine that
	// stopped. Operators restart and end pods under their own budgets.
	OnlyDisruptions bool
	// CanaryMoves is how many pods may be evicted from nodes that are not cordoned, to give a canary its load.
	CanaryMoves int
}

// Budget allows Limit slots to be down at once, of those whose Nodes match a label selector.
// An empty Selector matches every Node.
type Budget struct {
	Name, Selector string
	Limit          int
}

// Witness is a running watcher.
type Witness struct {
	budgets         []nodeBudget
	streams         []*stream
	initial         []object
	audit           auditLog
	onlyDisruptions bool

	cancel    context.CancelFunc
	following sync.WaitGroup

	canaryMoves int
}

// Start notes the cluster's state, and records every later change until Stop or the end of ctx.
func Start(ctx context.Context, client kubernetes.Interface, options Options) (*Witness, error) {
	w := &Witness{onlyDisruptions: options.OnlyDisruptions, canaryMoves: options.CanaryMoves, streams: []*stream{
		newStream(client.CoreV1().RESTClient(), "nodes"),
		newStream(client.CoreV1().RESTClient(), "pods"),
		newStream(client.PolicyV1().RESTClient(), "poddisruptionbudgets"),
	}}
	for _, budget := range options.Budgets {
		selector, err := labels.Parse(budget.Selector)
		if err != nil {
			return nil, fmt.Errorf("budget %s: %w; write its selector as for kubectl -l", budget.Name, err)
		}
		w.budgets = append(w.budgets, nodeBudget{budget, selector})
	}
	version, err := w.streams[0].latestVersion(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range w.streams {
		objects, err := s.beginAt(ctx, version)
		if err != nil {
			return nil, err
		}
		w.initial = append(w.initial, objects...)
	}
	if w.audit, err = auditLogFromNow(options.AuditLog); err != nil {
		return nil, err
	}
	ctx, w.cancel = context.WithCancel(ctx)
	for _, s := range w.streams {
		w.following.Go(func() { s.follow(ctx) })
	}
	return w, nil
}

// Stop judges every change that the API server had stored when it was called.
func (w *Witness) Stop(ctx context.Context) (Report, error) {
	w.cancel()
	w.following.Wait()
	version, err := w.streams[0].latestVersion(ctx)
	if err != nil {
		return Report{}, err
	}
	var history []change
	for _, s := range w.streams {
		if err := s.catchUp(ctx, version); err != nil {
			return Report{}, err
		}
		history = append(history, s.changes...)
	}
	// All three kinds share one etcd, so their versions come from one counter.
	slices.SortFunc(history, func(a, b change) int { return cmp.Compare(a.version, b.version) })
	report := w.replay(history)
	if len(report.UncordonedEvictions) <= w.canaryMoves {
		report.UncordonedEvictions = nil
	}
	report.Calls, err = w.audit.calls()
	return report, err
}
