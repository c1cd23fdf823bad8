package roll

import (
	"cmp"
	"context"
	"errors"

	"poolwright.dev/poolwright/internal/hostupdate"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
)

// Hosts returns the rollout of any cluster's nodes by options.Host, which pods carry out.
func Hosts(on runner.Runner, clusterName, selector string, options Options) (*Rollout, error) {
	updates := options.throughPods(on)
	r, err := selected(on, clusterName, selector, options, updates.Operation)
	if err == nil {
		r.Updater = updates.Updater
	}
	return r, err
}

func (o *Options) hostOperation() rollout.Operation {
	host := o.Host
	if host.Packages {
		host.Reboot = cmp.Or(host.Reboot, rollout.RebootIfRequired)
	}
	operation := rollout.Operation{Name: host.Verb(), Host: host, When: o.When, Prepare: o.Prepare}
	switch {
	case host.Reboot == rollout.RebootAlways:
		operation.Expect = rollout.ExpectReboot
	case host.Run != "":
		operation.Expect = o.Expect
	case host.Reboot == "":
		// The kubelet has reported its new version by then.
		operation.Expect = rollout.ExpectExit
	default:
		operation.Expect = rollout.ExpectHeartbeat
	}
	return operation
}

func (o *Options) throughPods(on runner.Runner) pool.Updates {
	updates := pool.Updates{Operation: o.hostOperation()}
	if updates.NodeImage = cmp.Or(o.NodeImage, shell.DefaultImage); on.Cluster != nil {
		updates.Updater = hostupdate.New(on.Cluster.Client, shell.ThroughPods(on.Cluster, updates.NodeImage), updates.Operation)
	}
	return updates
}

// updates says how the machines of some of the pools are updated.
func (ps Pools) updates(ctx context.Context, pools []*pool.Observed, options *Options) (pool.Updates, error) {
	switch login, logsIn := ps.Provider.(pool.HostLogin); {
	case options.Host.IsZero():
		return ps.Provider.Updates(ctx, pools, options.Operation)
	case logsIn && options.NodeImage != "":
		return pool.Updates{}, errors.New("these hosts are reached over SSH, and not through pods; leave out --node-image, or use --selector in place of the pools")
	case logsIn:
		dial, fleet, err := login.Login(pools)
		operation := options.hostOperation()
		return pool.Updates{Operation: operation, Updater: hostupdate.New(ps.Runner.Cluster.Client, dial, operation), Fleet: fleet}, err
	}
	return options.throughPods(ps.Runner), nil
}
