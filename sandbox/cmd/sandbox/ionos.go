package main

import (
	"context"
	"fmt"
	"os"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
)

// ionos is an IONOS Cloud contract with all that the examples name, but for their pools.
type ionos struct {
	cloud   *ionoscloud.Cloud
	cluster *ionoscloud.Cluster
	plane   *controlplane.Plane
}

func (w *world) startIONOS(ctx context.Context) (err error) {
	fmt.Fprintln(os.Stderr, "Starting a control plane and a stand-in IONOS Cloud.")
	i := &w.ionos
	i.cloud, err = ionoscloud.Start(ionoscloud.Config{
		Upstream: os.Getenv("POOLWRIGHT_UPSTREAM"), Delays: ionoscloud.Delays{Linger: beat, Provision: 4 * beat, Boot: 2 * beat, Terminate: 4 * beat},
	})
	if err != nil {
		return err
	}
	i.cloud.AddDatacenter("frankfurt", "de/fra").AddLAN("backend", false)
	i.cloud.AddIPBlock("egress", "de/fra", 6)
	i.cloud.AddIPBlock("egress-2", "de/fra", 6)
	if i.plane, err = controlplane.Start(ctx, controlplane.Options{PodStart: 2 * beat, PodStop: beat}); err != nil {
		return err
	}
	i.cluster, err = i.cloud.AddCluster(ionosCluster, i.plane)
	return err
}
