package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/simhost"
)

// hosts is a kubeadm cluster with the machines of examples/hosts.ini.
type hosts struct {
	plane *controlplane.Plane
	site  *simhost.Site
}

// startHosts works on copies of the examples, since the commands rewrite the inventory.
func (w *world) startHosts(ctx context.Context) (err error) {
	fmt.Fprintln(os.Stderr, "Starting a control plane and six stand-in hosts.")
	h := &w.hosts
	if h.plane, err = controlplane.Start(ctx, controlplane.Options{PodStart: beat, PodStop: beat / 2, Progress: os.Stderr}); err != nil {
		return err
	}
	if h.site, err = simhost.Start(ctx, h.plane.Client, w.path("hosts")); err != nil {
		return err
	}
	h.site.Delay = time.Second
	if err := h.site.Found(ctx, "master1.example.com", "node1.example.com"); err != nil {
		return err
	}
	for _, name := range []string{"node2", "rack7-01", "rack7-02", "rack7-03"} {
		if _, err := h.site.Add(name + ".example.com"); err != nil {
			return err
		}
	}
	for _, name := range []string{"hosts.ini", "hosts.yaml"} {
		text, err := os.ReadFile(filepath.Join(w.checkout, "examples", name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(h.site.Dir, name), text, 0o600); err != nil {
			return err
		}
	}
	return nil
}
