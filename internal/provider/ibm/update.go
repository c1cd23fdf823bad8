package ibm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/view"
)

// The operations, as IBM calls them.
const (
	update  = "update"
	reload  = "reload"
	replace = "replace"
)

// Updates implements pool.Cluster.
func (c *cluster) Updates(ctx context.Context, pools []*pool.Observed, asked string) (pool.Updates, error) {
	operation, expect := replace, rollout.ExpectReplace
	switch {
	case asked == reload:
		operation, expect = reload, rollout.ExpectReboot
	case c.classic():
		operation, expect = update, rollout.ExpectReboot
	}
	for _, p := range pools {
		switch {
		case operation == replace && p.NoBackfill != "":
			return pool.Updates{}, c.unbalancedError(p.Name)
		case operation == reload && !c.classic() && !strings.Contains(p.MachineType, ".metal."):
			return pool.Updates{}, fmt.Errorf("pool %s has virtual VPC workers, which IBM cannot reload; leave out --reload to replace them", p.Name)
		}
	}
	storage, err := c.storageNodes(ctx)
	if err != nil {
		return pool.Updates{}, err
	}
	return pool.Updates{
		Operation: rollout.Operation{Name: operation, Expect: expect, Destroys: true}, Guard: storageGuard(storage, pools, operation == replace),
		Updater: &updater{c, operation}, Fleet: &fleet{cluster: c, reload: asked == reload},
	}, nil
}

func (c *cluster) unbalancedError(name string) error {
	return fmt.Errorf("pool %s has auto-rebalance off, so IBM would delete a worker and make no new one; apply the pool, or run: ibmcloud ks worker-pool rebalance --cluster %s --worker-pool %s",
		name, c.ID, name)
}

// updater asks IBM for one operation on drained workers.
type updater struct {
	*cluster
	operation string
}

// Update implements runner.Updater. After a call whose outcome is unknown, it looks before it calls again.
func (u *updater) Update(ctx context.Context, request runner.NodeUpdate) error {
	err := pool.Retry(ctx, u.client.config.Backoff, pool.ErrTransient, func() error {
		if request.Resumed {
			if alreadyApplied, err := u.alreadyApplied(ctx, request); alreadyApplied || err != nil {
				return err
			}
			if err := request.Confirm(ctx); err != nil {
				return err
			}
		}
		request.Resumed = true
		return u.send(ctx, request.Member)
	})
	if errors.Is(err, pool.ErrTransient) {
		if alreadyApplied, _ := u.alreadyApplied(ctx, request); alreadyApplied {
			return nil
		}
	}
	return err
}

func (u *updater) send(ctx context.Context, member rollout.Member) error {
	if u.operation != replace {
		return u.client.write(ctx, http.MethodPut, path("v1", "clusters", u.ID, "workers", member.Machine), object{"action": u.operation})
	}
	// Anyone who removes a worker during the rollout turns auto-rebalance off.
	poolID, _, _ := strings.Cut(member.Group, "/")
	current, err := read[poolReply](ctx, u.client, query("/v2/vpc/getWorkerPool", "cluster", u.ID, "workerpool", poolID))
	if err != nil {
		return err
	}
	if current.unbalanced() {
		return u.unbalancedError(current.Name)
	}
	return u.client.write(ctx, http.MethodPost, "/v2/vpc/replaceWorker", object{"cluster": u.ID, "workerID": member.Machine, "update": true})
}

// alreadyApplied reports whether IBM has acted on an earlier request for the worker.
func (u *updater) alreadyApplied(ctx context.Context, request runner.NodeUpdate) (bool, error) {
	member := request.Member
	if request.Evident {
		return true, nil
	}
	workers, err := u.listWorkers(ctx)
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(workers, func(w workerReply) bool { return w.ID == member.Machine })
	if u.operation == replace {
		return i < 0 || workers[i].Lifecycle.leaving(), nil
	}
	if i < 0 {
		return false, fmt.Errorf("worker %s is no longer in cluster %s; skip its node", member.Machine, u.Name)
	}
	switch w := &workers[i]; {
	case w.state() == view.MachineBusy, w.state() == view.MachineFailed && !member.Before.Failed:
		return true, nil
	case member.Before.Version != "" && w.version() != member.Before.Version:
		return true, nil
	}
	return u.rebooted(ctx, member)
}

// rebooted is the only sign of a finished reload that changed no version.
func (u *updater) rebooted(ctx context.Context, member rollout.Member) (bool, error) {
	if member.Node == "" || member.Before.UID == "" {
		return false, nil
	}
	node, err := u.kube.CoreV1().Nodes().Get(ctx, member.Node, metav1.GetOptions{})
	if err != nil {
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	}
	return string(node.UID) != member.Before.UID || node.Status.NodeInfo.BootID != member.Before.BootID, nil
}
