package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/sandbox/workload"
)

// Run is how an attempt to roll a cluster ended.
type Run struct {
	ExitCode int
	Output   string
}

// DrainLoop does what a careful engineer's script would, one node after another: kubectl drain,
// a reboot that it waits for, and kubectl uncordon. It repeats a drain that fails, and exits with 1
// once a node has taken longer than patience.
func (t *Trial) DrainLoop(ctx context.Context, patience time.Duration) (Run, error) {
	flags := []string{"--ignore-daemonsets"}
	// kubectl cannot tell scratch space from data, so it has leave for all or for none.
	if slices.ContainsFunc(t.cluster.Parts, func(p Part) bool { return p.scratch }) {
		flags = append(flags, "--delete-emptydir-data")
	}
	var output strings.Builder
	for _, node := range NodeNames(t.cluster.Nodes) {
		if !t.drain(ctx, &output, patience, append([]string{"drain", node}, flags...)) {
			return Run{1, output.String()}, ctx.Err()
		}
		reboot := exec.CommandContext(ctx, "sh", "-c", t.Rebooter.WaitingCommand())
		reboot.Env = append(os.Environ(), "POOLWRIGHT_NODE="+node)
		if err := reboot.Run(); err != nil {
			return Run{}, fmt.Errorf("reboot %s: %w", node, err)
		}
		if _, err := t.plane.RunKubectl(ctx, "uncordon", node); err != nil {
			return Run{}, err
		}
	}
	return Run{0, output.String()}, nil
}

func (t *Trial) drain(ctx context.Context, output *strings.Builder, patience time.Duration, args []string) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		out, err := t.plane.RunKubectl(ctx, args...)
		output.WriteString(out)
		if err == nil && !overlooked(out) {
			return true
		}
		// A pod that it will not delete without a further flag is refused again each time.
		if strings.Contains(out, "cannot delete") {
			return false
		}
		time.Sleep(time.Second)
	}
	return false
}

var evicting = regexp.MustCompile(`(?m)^evicting pod [^/]+/(\S+)$`)

// overlooked reports whether a drain passed over a pod. If an operator deletes a budget in the middle
// of an eviction, the answer is "not found", and kubectl takes the pod for gone.
func overlooked(output string) bool {
	return slices.ContainsFunc(evicting.FindAllStringSubmatch(output, -1), func(match []string) bool {
		return !strings.Contains(output, "pod/"+match[1]+" evicted")
	})
}

// Roll runs the program's roll on every node, with no setting but the given flags.
func (t *Trial) Roll(ctx context.Context, program string, flags ...string) (Run, error) {
	home, err := os.MkdirTemp(t.plane.Dir, "home-")
	if err != nil {
		return Run{}, err
	}
	command := exec.CommandContext(ctx, program, append([]string{"roll", "--selector", workload.PoolSelector}, flags...)...)
	command.Env = []string{"KUBECONFIG=" + t.plane.Kubeconfig, "HOME=" + home, "PATH=" + os.Getenv("PATH")}
	out, err := command.CombinedOutput()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return Run{exit.ExitCode(), string(out)}, nil
	}
	return Run{0, string(out)}, err
}
