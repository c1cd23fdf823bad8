package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// soakEvery is the time between two looks at a wave that soaks.
const soakEvery = 30 * time.Second

// soak returns no outcome once a wave's time is up, its gates pass and its nodes are Ready. A gate that fails
// at that moment, or for long before it, fails the wave. Anything else that is amiss holds it.
func (d *driver) soak(ctx context.Context, wave *v1alpha1.Wave, last bool) (stop, error) {
	if last && wave.Soak.Duration == 0 {
		return stop{}, nil
	}
	policy, err := rollout.NewPolicy(d.policy())
	if err != nil {
		return stop{}, err
	}
	var failingSince, heldSince time.Time
	for sites, end := d.sitesOf(wave), d.run.soakEnd(wave); ; {
		if held, err := d.refresh(ctx, sites); err != nil || held.outcome != "" {
			return held, err
		}
		now, waiting := d.Clock.Now(), "wave "+wave.Name+" soaks until "+moment(end)
		over := !now.Before(end)
		if !d.Stays && end.Sub(now) > longWait {
			return stop{outcome: Postponed, message: waiting, until: end}, nil
		}
		if unreachable := slices.IndexFunc(sites, func(s *site) bool { return s.unreachable != nil }); over && unreachable >= 0 {
			return stop{outcome: Blocked, message: fmt.Sprintf("cluster %s holds the next wave: %v", sites[unreachable].label, sites[unreachable].unreachable)}, nil
		}
		answer := d.inspect(ctx, sites, over)
		if failingSince = cmp.Or(failingSince, now); answer.Failing == "" {
			failingSince = time.Time{}
		}
		pause := min(end.Sub(now), soakEvery)
		switch {
		case ctx.Err() != nil:
			return stop{}, ctx.Err()
		// Without a soak, the alerts of the last node's reboot may be firing still.
		case answer.Failing != "" && wave.Soak.Duration > 0 && (over || now.Sub(failingSince) >= rollout.GateGrace):
			d.run.halt(Halt{Wave: wave.Name, Cause: "wave " + wave.Name + " failed its soak: " + answer.Failing})
			return d.held(), d.save(ctx)
		case over && answer.Cause() == "":
			return stop{}, nil
		case over:
			if heldSince = cmp.Or(heldSince, now); now.Sub(heldSince) >= policy.UpdateTimeout {
				return stop{outcome: Blocked, message: fmt.Sprintf("wave %s has not passed for %s: %s", wave.Name, policy.UpdateTimeout, answer.Cause())}, nil
			}
			waiting, pause = "wave "+wave.Name+" to pass: "+answer.Cause(), min(rollout.GateEvery, policy.UpdateTimeout)
		default:
			waiting = "the soak of wave " + wave.Name + " to end, " + moment(end)
		}
		d.board.wait(waiting)
		select {
		case <-d.Clock.After(pause):
		case <-ctx.Done():
			return stop{}, ctx.Err()
		}
	}
}

// inspect asks the gates of some clusters and, if nodes is set, whether their updated nodes are Ready.
func (d *driver) inspect(ctx context.Context, sites []*site, nodes bool) (all rollout.GateAnswer) {
	var mu sync.Mutex
	answers := map[*site]rollout.GateAnswer{}
	_ = each(sites, callsAtOnce, func(s *site) error {
		if s.unreachable != nil {
			return nil
		}
		var answer rollout.GateAnswer
		job, err := d.job(ctx, s, d.run)
		if err == nil {
			answer = job.Caller.Gates(s.on.Cluster).Ask(ctx, job.Gates())
		}
		if err == nil && nodes {
			err = s.checkNodes(ctx, d.run)
		}
		if err != nil {
			answer.Unanswered = cmp.Or(answer.Unanswered, err.Error())
		}
		mu.Lock()
		defer mu.Unlock()
		answers[s] = answer
		return nil
	})
	for _, s := range slices.Backward(sites) {
		if cause := answers[s].Failing; cause != "" {
			all.Failing = "cluster " + s.label + ": " + cause
		}
		if cause := answers[s].Unanswered; cause != "" {
			all.Unanswered = "cluster " + s.label + ": " + cause
		}
	}
	return all
}

// checkNodes names a node that the run has updated, and that is not Ready.
func (s *site) checkNodes(ctx context.Context, run *Run) error {
	record := s.record(run)
	if record == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
	defer cancel()
	nodes, err := s.on.Cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return s.on.Cluster.Explain("listing nodes", err)
	}
	updated := map[string]bool{}
	for i := range record.Members {
		if m := &record.Members[i]; m.Phase == rollout.Done {
			updated[cmp.Or(m.Successor, m.Machine, m.Node)] = true
		}
	}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if id := s.on.Cluster.MachineID; !view.NodeOf(node).Ready && (updated[node.Name] || id != nil && updated[id(node)]) {
			return fmt.Errorf("node %s was updated, and is not Ready", node.Name)
		}
	}
	return nil
}

// watchedClusters is how many of a wave's finished clusters have their gates asked before another starts.
const watchedClusters = 3

// awaitsEarlierGates postpones a cluster, and in the end blocks it, while a gate does not pass in a cluster
// of its wave that has the update. Its own gates know nothing of that.
func (d *driver) awaitsEarlierGates(ctx context.Context, w *slots, s *site) bool {
	policy, err := rollout.NewPolicy(d.policy())
	if err != nil {
		return false // The cluster's own rollout says so.
	}
	if now := d.Clock.Now(); now.Sub(w.asked) >= rollout.GateEvery {
		w.gates, w.asked = d.inspect(ctx, d.gatedAndChanged(w), false), now
		if w.closedSince = cmp.Or(w.closedSince, now); w.gates.Cause() == "" {
			w.closedSince = time.Time{}
		}
	}
	if w.gates.Cause() == "" {
		return false
	}
	over := d.Clock.Since(w.closedSince) >= policy.UpdateTimeout
	if over {
		w.queue = slices.DeleteFunc(w.queue, func(other *site) bool { return other == s })
	}
	d.board.edit(s, func(c *ClusterResult) {
		c.Phase, c.Until, c.Message = PhasePostponed, d.Clock.Now().Add(rollout.GateEvery), "it waits for the gates of "+w.gates.Cause()
		if over {
			c.Phase, c.Until = PhaseBlocked, time.Time{}
		}
	})
	return true
}

// gatedAndChanged returns the clusters of a wave that have gates and some updated nodes: those that are stuck, and the last to be done.
func (d *driver) gatedAndChanged(w *slots) []*site {
	sites := slices.DeleteFunc(d.sitesOf(w.wave), func(s *site) bool {
		record := s.record(d.run)
		return record == nil || w.running[s] || record.Request == nil ||
			!slices.ContainsFunc(record.Request.Targets, func(t rollout.TargetRequest) bool { return t.Policy != nil && len(t.Policy.Gates) > 0 }) ||
			!slices.ContainsFunc(record.Members, func(m rollout.Member) bool { return m.Changed() })
	})
	slices.SortStableFunc(sites, func(a, b *site) int { return d.run.Rolled[b.name].Compare(d.run.Rolled[a.name]) })
	done := 0
	return slices.DeleteFunc(sites, func(s *site) bool {
		done++
		return !d.run.Rolled[s.name].IsZero() && done > watchedClusters
	})
}
