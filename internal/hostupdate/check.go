package hostupdate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
	"poolwright.dev/poolwright/internal/view"
)

// Validate implements runner.Preparer. It goes by the Nodes, so a dry run sees its refusals too.
func (u *Updater) Validate(ctx context.Context, members []rollout.Member) error {
	steps := u.operation.Host
	if steps.IsZero() || len(members) == 0 {
		return nil
	}
	list, err := u.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	chosen := map[string]bool{}
	for i := range members {
		chosen[members[i].Node] = true
	}
	for i := range list.Items {
		name, info := list.Items[i].Name, &list.Items[i].Status.NodeInfo
		switch unfit := unfitSystem(info.OSImage, steps); {
		case !chosen[name]:
		case info.OperatingSystem == "windows":
			return fmt.Errorf("node %s runs Windows; leave such nodes out with --selector kubernetes.io/os=linux, and roll them with --exec", name)
		case unfit != nil:
			return fmt.Errorf("node %s %w", name, unfit)
		}
	}
	if steps.Kubernetes == "" {
		return nil
	}
	return u.validateUpgrade(ctx, list.Items, chosen)
}

// Check implements runner.Preparer.
func (u *Updater) Check(ctx context.Context, request runner.NodeUpdate) error {
	s := &session{Updater: u, request: request, steps: u.operation.Host}
	node, err := s.node(ctx)
	if err != nil {
		return err
	}
	upgrades, err := s.needsUpgrade(ctx)
	switch only := (rollout.HostUpdate{Kubernetes: s.steps.Kubernetes}); {
	case err != nil:
		return err
	case !upgrades && s.steps == only:
		return rollout.ErrNotNeeded
	case u.operation.NodeImage != "" && request.ReadOnly:
		return fmt.Errorf("%w, as that takes a pod", runner.ErrNotProbed)
	case u.operation.NodeImage != "" && !view.NodeOf(node).Ready:
		return &rollout.UnfitError{Cause: "is not Ready, so no pod can reach its host", Remedy: "bring the node back, or leave it out with poolwright rollout skip"}
	}
	if s, err = u.open(ctx, request, false); err == nil {
		defer s.host.Close()
		err = s.check(ctx, upgrades)
	}
	switch {
	case errors.Is(err, shell.ErrPodRefused):
		return &rollout.UnfitError{Cause: "cannot be reached: " + err.Error(), Remedy: "allow privileged pods and their exec in " + shell.Namespace + ", as docs/updates.md describes", StopsAll: true}
	case u.waitsForDrain(err):
		request.Note(request.Node + " has no room for the pod that would ask it, so it is taken to need the update")
		return nil
	case errors.Is(err, shell.ErrNodeFull):
		return &rollout.UnfitError{Cause: "has no room for the pod that would check it", Remedy: "move one pod off each such node"}
	}
	return err
}

// waitsForDrain reports whether an error is that of a full node, whose update can do without a check and a preparation.
func (u *Updater) waitsForDrain(err error) bool {
	return errors.Is(err, shell.ErrNodeFull) && u.operation.When == "" && u.operation.Prepare == "" && u.operation.Host.Kubernetes == ""
}

// check asks every question whose answer could be a blocker, even once it is clear that the node needs the update.
func (s *session) check(ctx context.Context, upgrades bool) error {
	if unfit := s.unfit(s.steps); unfit != nil {
		return unfit
	}
	// The update needs these to know of etcd, and must not be the first to find that it may not read them.
	if _, err := s.readKubeadm(ctx); err != nil && !s.request.ReadOnly {
		return err
	}
	if err := s.askWhen(ctx); err != nil {
		return err
	}
	needed := upgrades || s.steps.Unconditional()
	if upgrades {
		if err := s.checkUpgrade(ctx); err != nil {
			return err
		}
	}
	if s.steps.Reboot == rollout.RebootIfRequired {
		required, err := s.rebootRequired(ctx)
		if err != nil {
			return err
		}
		needed = needed || required
	}
	if s.steps.Packages && (!needed || !s.request.ReadOnly) {
		pending, err := s.packagesPending(ctx)
		if err != nil {
			return err
		}
		needed = needed || pending
	}
	if !needed {
		return rollout.ErrNotNeeded
	}
	return nil
}

// askWhen sends the command as input, which keeps it out of the host's process list and the cluster's audit log.
func (s *session) askWhen(ctx context.Context) error {
	if s.operation.When == "" {
		return nil
	}
	output, err := s.host.Run(ctx, shell.Script{
		Text: `export "$@"; line=$(cat); (eval "$line") </dev/null 2>&1; printf '\n%s' $?`, Args: s.request.Environment(), Input: []byte(s.operation.When),
	})
	if err != nil {
		return err
	}
	end := strings.LastIndexByte(output, '\n')
	status, err := strconv.Atoi(output[end+1:])
	if err != nil || end < 0 {
		return errors.New("--when printed more than a megabyte")
	}
	return s.request.JudgeWhen(status, output[:end])
}

func (s *session) packagesPending(ctx context.Context) (bool, error) {
	calls := "refresh && pending"
	if s.request.ReadOnly {
		calls = "pending"
	}
	output, err := s.host.Run(ctx, shell.Script{Text: s.packageScript(calls)})
	pending := strings.HasSuffix(strings.TrimSpace(output), "yes")
	if err == nil && !s.request.ReadOnly {
		s.refreshed.Store(s.request.Node, true)
	}
	switch exit, failed := errors.AsType[*shell.ExitError](err); {
	case s.request.ReadOnly && !pending && (failed || err == nil):
		// Lists that show nothing may only be old.
		return false, fmt.Errorf("%w, as that takes a refresh of the package lists", runner.ErrNotProbed)
	case failed:
		return false, &rollout.UnfitError{
			Cause: "cannot list its updates: " + causeIn(lastLines(exit.Stderr)), Remedy: "mend " + s.manager + " or its repositories on the node",
		}
	}
	return pending, err
}
