package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/workload"
)

// drainAhead is how long before a block's end the drain of a pool with the default lead is due.
const drainAhead = time.Hour

// aws is an AWS account with a hosted cluster in it.
type aws struct {
	ec2                *ec2.Cloud
	management, hosted *controlplane.Plane
	cluster            *hypershift.Cluster
}

func (w *world) startAWS(ctx context.Context) (err error) {
	fmt.Fprintln(os.Stderr, "Starting a management cluster, a hosted cluster and a stand-in EC2.")
	a := &w.aws
	a.ec2 = ec2.Start(ec2.Config{Payment: time.Second, SlotRelease: 2 * time.Second})
	for i, cents := range []int{1180, 1120} {
		a.ec2.AddStock(ec2.Stock{Zone: a.ec2.Zones()[i], HourlyCents: cents})
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if a.management, err = controlplane.Start(groupCtx, controlplane.Options{Bare: true}); err != nil {
			return err
		}
		return hypershift.Schema{Upstream: os.Getenv("POOLWRIGHT_UPSTREAM")}.Install(groupCtx, a.management)
	})
	group.Go(func() (err error) {
		a.hosted, err = controlplane.Start(groupCtx, controlplane.Options{PodStart: 2 * beat, PodStop: beat})
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	a.cluster, err = hypershift.Start(ctx, hypershift.Config{
		Name: hostedCluster, Namespace: "clusters", Management: a.management, Hosted: a.hosted, EC2: a.ec2,
		Delays: hypershift.Delays{Reconcile: beat, Boot: 4 * beat, Sync: beat, GPU: beat, Terminate: 2 * beat, Upgrade: 4 * beat},
	})
	if err != nil {
		return err
	}
	if err := a.cluster.AddPool(ctx, "workers", 2, false); err != nil {
		return err
	}
	if err := workload.Create(ctx, a.hosted.Client, dashboardWorkloads()...); err != nil {
		return err
	}
	return workload.Settle(ctx, a.hosted.Client)
}

// skipAhead moves EC2's clock to the next moment at which something happens to a block.
func (a *aws) skipAhead() {
	var moments []time.Time
	for _, r := range a.ec2.Reservations() {
		moments = append(moments, r.Start, r.End.Add(-drainAhead), r.End)
	}
	if moments = slices.DeleteFunc(moments, func(t time.Time) bool { return !t.After(a.ec2.Now()) }); len(moments) == 0 {
		fmt.Println("[sandbox] No block has anything ahead of it.")
		return
	}
	a.ec2.AdvanceTo(slices.MinFunc(moments, time.Time.Compare))
	fmt.Println("[sandbox] EC2's clock jumps to", a.ec2.Now().Format("Mon 2 Jan 15:04 MST"))
}

func (a *aws) stop() (err error) {
	if a.cluster != nil {
		err = a.cluster.Close()
	}
	if a.ec2 != nil {
		a.ec2.Close()
	}
	return err
}
