package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/report"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/snapshot"
)

// findRollouts returns the rollout of each cluster that the flags name, as it would begin now.
func (a *app) findRollouts(ctx context.Context, flags *rollFlags, pools []string) (rollings []*rolling, err error) {
	if flags.source.given() {
		rollings, err = a.poolRollouts(ctx, flags, pools)
	} else {
		var r *rolling
		r, err = a.commandRollout(flags)
		rollings = []*rolling{r}
	}
	if err != nil {
		return nil, err
	}
	if len(rollings) > 1 && flags.report != "" {
		return nil, errors.New("a report is of one cluster; name the pools of one")
	}
	for _, r := range rollings {
		if r.Prospect != nil {
			continue
		}
		if r.Prospect, err = engine.Look(ctx, r.connection, &r.job); err != nil {
			return nil, err
		}
	}
	return rollings, nil
}

func (a *app) poolRollouts(ctx context.Context, flags *rollFlags, names []string) (rollings []*rolling, err error) {
	if flags.pools == nil {
		if flags.pools, err = a.findPools(ctx, &flags.source, names); err != nil {
			return nil, err
		}
	}
	jobs, err := a.engine().RollJobs(ctx, flags.pools, engine.RollOptions{
		Nodes: flags.nodes, IncludeCurrent: flags.includeCurrent, Reload: flags.reload,
		IncludeCordoned: flags.includeCordoned, Again: flags.again, Resumption: flags.resumption(), Override: flags.override,
	})
	for _, job := range jobs {
		if job.Contested != "" && !flags.dryRun {
			return nil, errors.New(job.Contested)
		}
		for _, warning := range job.Warnings {
			a.warn("%s", warning)
		}
		rollings = append(rollings, &rolling{cluster: job.Name, operation: job.Operation, connection: job.Cluster, job: job.Job})
	}
	return rollings, err
}

func (a *app) commandRollout(flags *rollFlags) (r *rolling, err error) {
	asked := engine.CommandRollout{
		Selector: flags.selector, Nodes: flags.nodes, Command: flags.exec, Expect: rollout.Expectation(flags.expect),
		Policy: &v1alpha1.RolloutPolicy{}, IncludeCordoned: flags.includeCordoned, Again: flags.again, Resumption: flags.resumption(),
	}
	flags.override(asked.Policy)
	r = &rolling{operation: "run the command on"}
	if flags.snapshot == "" {
		if r.connection, r.cluster, err = a.currentCluster(); err != nil {
			return nil, err
		}
		r.job, err = asked.Job(r.cluster)
		return r, err
	}
	saved, err := a.readSnapshot(flags.snapshot)
	if err != nil {
		return nil, err
	}
	r.cluster = cmp.Or(saved.Cluster, flags.snapshot)
	if r.job, err = asked.Job(r.cluster); err != nil {
		return nil, err
	}
	r.Prospect, err = engine.LookAt(saved, &r.job)
	return r, err
}

// currentCluster connects to the cluster that the connection flags choose, and names it.
func (a *app) currentCluster() (*cluster.Cluster, string, error) {
	config, err := a.connection.config("")
	if err != nil {
		return nil, "", err
	}
	c, err := cluster.Connect(config)
	if err != nil {
		return nil, "", err
	}
	return c, cmp.Or(a.connection.clusterName(), c.Host), nil
}

func (a *app) readSnapshot(name string) (*snapshot.Snapshot, error) {
	if name == "-" {
		return snapshot.Read(a.In, "stdin")
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w; save one with %s snapshot", err, a.name)
	}
	defer file.Close()
	return snapshot.Read(file, name)
}

// warnOfUpdateConfig names the malformed entries of the cluster's own budgets.
func (a *app) warnOfUpdateConfig(r *rolling) {
	if r.View.UpdateConfig == nil {
		return
	}
	for _, problem := range budget.ParseUpdateConfig(r.View.UpdateConfig).Problems {
		a.warn("%s: %s: %s", budget.UpdateConfigName, problem.Key, problem.Message)
	}
}

// pickNodes lets a person tick the nodes to roll, and puts them in place of --node.
func (a *app) pickNodes(ctx context.Context, flags *rollFlags, pools []string) error {
	if !a.interactive() || flags.snapshot == "-" {
		return errors.New("--pick needs a terminal; name the nodes with --node")
	}
	all := *flags
	all.includeCurrent, all.again = true, true
	rollings, err := a.findRollouts(ctx, &all, pools)
	if err != nil {
		return err
	}
	if len(rollings) > 1 {
		return errors.New("nodes can be picked in one cluster at a time; name the pools of one")
	}
	r := rollings[0]
	members, err := r.job.Choose(r.View)
	if err != nil {
		return err
	}
	rows := make([][]string, len(members))
	for i := range members {
		m := &members[i]
		rows[i] = []string{m.Name, m.Zone}
		if machine := r.View.Machine(m.Machine); machine != nil {
			rows[i] = append(rows[i], machine.ID, machine.Version, map[bool]string{true: "outdated", false: "current"}[machine.Outdated])
		}
	}
	picked, err := report.Pick(ctx, a.In, a.Err, styleOf(a.Err), "Nodes to roll on cluster "+r.cluster, rows)
	if err != nil || len(picked) == 0 {
		return cmp.Or(err, errDeclined)
	}
	flags.pools = all.pools
	for _, i := range picked {
		flags.nodes = append(flags.nodes, cmp.Or(members[i].Machine, members[i].Name))
	}
	return nil
}
