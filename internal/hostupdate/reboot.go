package hostupdate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/shell"
)

// rebootPatience is how long a host may stay up once it has accepted a reboot.
const rebootPatience = 10 * time.Minute

// rebootRequired has three answers: yes, no, and an error for a host that cannot tell.
func (s *session) rebootRequired(ctx context.Context) (bool, error) {
	output, err := s.host.Run(ctx, shell.Script{Text: script("reboot"), Args: []string{s.manager}})
	if answer := strings.TrimSpace(output); err != nil || answer == "yes" || answer == "no" {
		return answer == "yes", err
	}
	return false, &rollout.UnfitError{
		Cause:  "cannot tell whether it needs a reboot: " + causeIn(lastLines(output)),
		Remedy: "mend that on " + s.pretty + ", or pass --reboot always, with --when for a test of your own",
	}
}

func (s *session) stillRequired(ctx context.Context) (required bool, err error) {
	err = s.persist(ctx, func() (err error) {
		required, err = s.rebootRequired(ctx)
		return err
	})
	return required, err
}

// reboot is a job of its own, judged by the boot id, since its status may be lost with the host.
func (s *session) reboot(ctx context.Context, gate func() error) error {
	j := job{name: "reboot", title: "the reboot", text: "if command -v systemctl >/dev/null; then systemctl reboot; else reboot; fi\n", gate: gate}
	state, err := s.look(ctx, j)
	if err != nil {
		return err
	}
	if state.began == "" && s.steps.Reboot == rollout.RebootIfRequired {
		if required, err := s.stillRequired(ctx); err != nil || !required {
			return err
		}
	}
	s.request.Waiting("the host to boot again")
	var asked time.Time
	err = pool.Await(ctx, pool.Forever, s.request.Waiting, func() (_ string, err error) {
		state, err = s.advance(ctx, j, 0)
		status, _ := strconv.Atoi(state.status) // One that has none has not failed.
		_, cutShort := errors.AsType[*shell.ExitError](err)
		switch {
		case err != nil && (cutShort && within(&asked, shutdownPatience) || errors.Is(err, shell.ErrLost) || errors.Is(err, shell.ErrPodRefused)):
			return "the host to boot again", nil
		case err != nil || state.began != "" && state.began != state.boot:
			return "", err
		case state.busy:
			return "earlier work on the host to end", nil
		case status > 0 && status < 128:
			return "", s.failure(j, state, "exited with status "+state.status)
		case state.began != "" && !within(&asked, rebootPatience):
			return "", s.failure(j, state, fmt.Sprintf("has not taken the host down in %s", rebootPatience))
		}
		return "the host to boot again", nil
	})
	if err != nil {
		return err
	}
	// The Node stays Ready for a while after its host has gone down.
	err = s.awaitNode(ctx, "the kubelet to report the new boot", func(info *corev1.NodeSystemInfo) bool { return info.BootID != state.began })
	if err != nil {
		return err
	}
	// With --reboot always, a host need not be able to tell.
	required, err := s.stillRequired(ctx)
	if _, unknown := errors.AsType[*rollout.UnfitError](err); unknown && s.steps.Reboot == rollout.RebootAlways {
		return nil
	}
	if required {
		return jobError("it has rebooted, and still asks for a reboot; check which kernel it boots, and what asks")
	}
	return err
}
