package controlplane

import (
	"context"
	"fmt"
	"os/exec"
)

// RunKubectl runs kubectl as the administrator, and returns all that it printed. So does its error.
func (p *Plane) RunKubectl(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, p.Kubectl, args...)
	command.Env = []string{"HOME=" + p.Dir, "KUBECONFIG=" + p.Kubeconfig}
	out, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %q: %w\n%s", args, err, out)
	}
	return string(out), err
}
