package hosts

import (
	"context"
	"errors"
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	joinPatience = 12 * time.Minute
	// readyPatience is what OKD 4's own playbook allows.
	readyPatience = 20 * time.Minute
	// registerPatience is for a kubelet that is already running.
	registerPatience = 5 * time.Minute
)

// finish approves some kinds of a host's CSRs, labels its Node as soon as that exists, and waits until it is Ready.
func (s *Scaleup) finish(ctx context.Context, a *Addition, approve ...requestKind) error {
	for _, kind := range approve {
		if err := s.approve(ctx, a, kind); err != nil {
			return err
		}
	}
	show := s.board.phase(a.Host, "verifying", "")
	var lastSearch time.Time
	err := pool.Await(ctx, registerPatience, show, func() (string, error) {
		node, err := s.Cluster.findNode(ctx, a.Node)
		if node != nil {
			return "", nil
		} else if err != nil {
			return fmt.Sprintf("the API server (%v)", err), nil
		}
		if time.Since(lastSearch) > 5*time.Second {
			lastSearch, err = time.Now(), s.Cluster.misnamed(ctx, a)
		}
		return "node " + a.Node + " to register (see the kubelet's journal on the host)", err
	})
	if err != nil {
		return err
	}
	a.Stage = Registered
	if err := s.Cluster.editNode(ctx, a.Node, a.stamp); err != nil {
		return err
	}
	return pool.Await(ctx, readyPatience, show, func() (string, error) {
		switch node, err := s.Cluster.findNode(ctx, a.Node); {
		case err != nil:
			return fmt.Sprintf("the API server (%v)", err), nil
		case node == nil:
			return "", fmt.Errorf("node %s was deleted meanwhile; run the same command again", a.Node)
		case readiness(node) != "":
			return fmt.Sprintf("node %s to be Ready (%s)", a.Node, readiness(node)), nil
		}
		return "", nil
	})
}

// conclude records how a host's join ended.
func (s *Scaleup) conclude(ctx context.Context, a *Addition, err error) {
	if _, explained := errors.AsType[pool.StoppedError](err); err != nil && ctx.Err() != nil && !explained {
		err = pool.Stopped(ctx, s.board.waitingFor(a.Host))
	}
	if s.board.end(a.Host, "ready", err); err != nil {
		a.Error = err.Error()
		return
	}
	a.Stage = Ready
}
