package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// DrainError is a drain that ended before its nodes were empty.
type DrainError struct{ Result *runner.Result }

func (e *DrainError) Error() string {
	if record := e.Result.Record; record != nil && record.Kind == rollout.Update {
		return fmt.Sprintf("the rollout ended %s, so some nodes are still outdated", e.Result.Outcome)
	}
	return fmt.Sprintf("the drain ended %s, so no machine was removed", e.Result.Outcome)
}

// drainJob empties, in one job, all the machines that a cluster's pools are to lose. No pod then
// moves to a node that is about to go.
func (e *Engine) drainJob(c *ClusterPlan, work []*poolWork, all []*pool.Observed) (runner.Job, error) {
	work = slices.DeleteFunc(slices.Clone(work), func(w *poolWork) bool { return len(w.left.Takes()) == 0 })
	slices.SortFunc(work, func(a, b *poolWork) int { return cmp.Compare(a.Name, b.Name) })
	job := runner.Job{
		Spec:  rollout.Spec{Kind: rollout.Remove, IncludeCordoned: c.IncludeCordoned},
		Fleet: pool.Fleet{Reader: c.site.provider}, PollEvery: 2 * e.fleetPoll(all),
	}
	var pools []*pool.Observed
	for _, w := range work {
		target, err := targetOf(w.observed, w.Pool.Spec.Rollout)
		if err != nil {
			return job, err
		}
		target.Destroys = true
		pools, job.Spec.Targets = append(pools, w.observed), append(job.Spec.Targets, target)
	}
	job.Title, job.Identity = fmt.Sprintf("draining nodes of %s on %s", namesOf(pools), c.Name), "remove "+identityOf(c.site, pools)
	job.Choose = func(v *view.View) (members []rollout.Member, _ error) {
		for target, w := range work {
			for _, id := range w.left.Takes() {
				// One with no Node has nothing to drain, but would spend the budget if it were no member.
				if machine := v.Machine(id); machine != nil {
					members = append(members, rollout.MemberOfMachine(v, machine, target))
				}
			}
		}
		return members, nil
	}
	return job, nil
}

// foreseeDrain adds the forecast of a plan's drain to it.
func (e *Engine) foreseeDrain(ctx context.Context, c *ClusterPlan, all []*pool.Observed) error {
	var work []*poolWork
	for _, p := range c.Pools {
		// Nothing blocks the drain at a reservation's end.
		if len(p.Takes()) > 0 && !p.Has(pool.Vacate) {
			if checker, checks := c.site.provider.(pool.RemovalChecker); checks {
				if err := checker.CheckRemoval(ctx, p.Takes(), p.Pool.Spec.Rollout); err != nil {
					return fmt.Errorf("pool %s: %w", p.Name, err)
				}
			}
			work = append(work, &poolWork{PoolPlan: p, observed: pool.Find(all, p.Name), left: p.Changes})
		}
	}
	if len(work) == 0 || len(c.Drains) == 0 {
		return nil
	}
	job, err := e.drainJob(c, work, all)
	if err != nil {
		return err
	}
	c.Forecast, err = c.foresee(ctx, job)
	return err
}

// foresee adds the warnings and the blockers of a job to the plan, and sums up its course if it can finish.
func (c *ClusterPlan) foresee(ctx context.Context, job runner.Job) (summary string, err error) {
	prospect, err := Look(ctx, c.site.kube, &job)
	if err != nil {
		return "", err
	}
	if prospect.Refusal != nil {
		return "", prospect.Refusal
	}
	for _, warning := range configWarnings(prospect.View.UpdateConfig) {
		if !slices.Contains(c.Warnings, warning) {
			c.Warnings = append(c.Warnings, warning)
		}
	}
	result, err := prospect.Forecast(ctx, forecast.Assumptions{}, false)
	if err != nil {
		return "", err
	}
	if len(result.Left) == 0 {
		summary = result.Summary()
		for _, outage := range result.Outages {
			length := "for about " + outage.Duration.Duration().Round(time.Second).String()
			if outage.Ongoing {
				length = "from then on"
			}
			c.Warnings = append(c.Warnings, fmt.Sprintf("the drain leaves %s %s with no ready pod %s", outage.Kind, outage.Workload, length))
		}
	}
	// The plan has the local volumes already.
	for _, loss := range result.Losses {
		if loss.Kind != rollout.LostVolume {
			c.Losses = append(c.Losses, loss)
		}
	}
	c.addBlockers(slices.DeleteFunc(slices.Clone(result.Blockers), func(b rollout.Blocker) bool { return b.Reason == rollout.LocalVolume && b.Kind != "Pod" }))
	return summary, c.nameStranded(ctx, job, result)
}

// addBlockers makes one warning of those that new nodes may lift. The forecast knows only today's
// nodes, and the drain checks again once the new ones are usable.
func (c *ClusterPlan) addBlockers(blockers []rollout.Blocker) {
	var passing []string
	for _, blocker := range blockers {
		if c.grows && (blocker.Reason == rollout.NoRoom || blocker.Reason == rollout.NodeBudgetSpent) {
			passing = append(passing, blocker.Message)
		} else {
			c.Blockers = append(c.Blockers, blocker)
		}
	}
	if len(passing) == 0 {
		return
	}
	warning := "until the new nodes are usable, " + passing[0]
	if more := len(passing) - 1; more > 0 {
		warning += fmt.Sprintf(" (and %d more like it)", more)
	}
	c.Warnings = append(c.Warnings, warning)
}

// nameStranded warns of the pods that only allowPending keeps from being blockers.
func (c *ClusterPlan) nameStranded(ctx context.Context, job runner.Job, allowed *forecast.Result) error {
	job.Spec.Targets = slices.Clone(job.Spec.Targets)
	allows := false
	for i := range job.Spec.Targets {
		policy := &job.Spec.Targets[i].Policy
		allows, policy.AllowPending, policy.Exceptions = allows || policy.AllowPending, false, slices.Clone(policy.Exceptions)
		for j := range policy.Exceptions {
			allows, policy.Exceptions[j].AllowPending = allows || ptr.Deref(policy.Exceptions[j].AllowPending, false), nil
		}
	}
	if !allows {
		return nil
	}
	strict, err := ForecastJob(ctx, c.site.kube, job, forecast.Assumptions{})
	if err != nil {
		return err
	}
	for _, blocker := range strict.Blockers {
		stillBlocks := slices.ContainsFunc(allowed.Blockers, func(b rollout.Blocker) bool { return b.Object == blocker.Object })
		if (blocker.Reason == rollout.NoRoom || blocker.Reason == rollout.LocalVolume) && !stillBlocks {
			c.Warnings = append(c.Warnings, blocker.Message+"; it is evicted all the same")
		}
	}
	return nil
}

// confirmDrained asks the API server, just before machines are removed, whether their nodes are
// still cordoned and empty. A pod that will not stop, or that a cordon cannot keep away, goes with
// its machine.
func (s *site) confirmDrained(ctx context.Context, v *view.View, machines []string) error {
	for _, id := range machines {
		if err := confirmNodeDrained(ctx, s.kube, v.NodeOfMachine(id)); err != nil {
			return err
		}
	}
	return nil
}

func confirmNodeDrained(ctx context.Context, kube *cluster.Cluster, node *view.Node) error {
	if node == nil {
		return nil
	}
	cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	var tolerated []string
	for _, pod := range node.Pods() {
		if pod.Stopping() || pod.Needs.Tolerates(cordon) {
			tolerated = append(tolerated, pod.UID)
		}
	}
	if err := kube.CheckDrained(ctx, node.Name, tolerated); err != nil {
		return fmt.Errorf("node %s is not drained (%w), so it was not removed; run the command again", node.Name, err)
	}
	return nil
}
