package rack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"poolwright.dev/poolwright/sandbox/programs"
	"poolwright.dev/poolwright/sandbox/sshkeys"
)

// Rack is some hosts on a network of their own.
type Rack struct {
	// Dir is the home of the user who administers the hosts: it has .ssh, and after Init .kube/config.
	Dir string

	programs programs.Set
	version  string
	keys     *sshkeys.Ring
	images   []byte
	network  *holder
	hosts    []*Host
}

// Missing says what this machine lacks to run a rack, or returns "".
func Missing() string {
	if os.Geteuid() != 0 {
		return "root"
	}
	for _, program := range []string{"/usr/sbin/sshd", "containerd", "runc", "busybox", "/usr/lib/cni/ptp", "ip", "iptables", "curl", "sudo"} {
		if _, err := exec.LookPath(program); err != nil {
			return program + ", which sandbox/rack/install installs"
		}
	}
	if _, err := os.Stat("/sys/fs/cgroup/memory"); err != nil {
		return "cgroup v1"
	}
	return ""
}

// Start makes the network. Call Stop to end it and every host.
func Start(ctx context.Context, progress io.Writer) (_ *Rack, err error) {
	if missing := Missing(); missing != "" {
		return nil, errors.New("a rack needs " + missing)
	}
	r := &Rack{}
	if r.programs, err = programs.Find(ctx, progress); err != nil {
		return nil, err
	}
	if r.version, err = output(exec.CommandContext(ctx, filepath.Join(r.kubernetes(), "kubeadm"), "version", "-o", "short")); err != nil {
		return nil, fmt.Errorf("a rack needs kubeadm from conda-forge, and so micromamba: %w", err)
	}
	if r.images, err = images(r.version); err != nil {
		return nil, err
	}
	if r.Dir, err = os.MkdirTemp("", "poolwright-rack-"); err != nil {
		return nil, err
	}
	if r.keys, err = sshkeys.NewRing(r.Dir); err == nil {
		r.network, err = hold("ip link set lo up && ip link add bridge0 type bridge && ip address add " + gateway + "/24 dev bridge0 && ip link set bridge0 up")
	}
	if err != nil {
		return nil, errors.Join(err, r.Stop())
	}
	return r, nil
}

func (r *Rack) kubernetes() string { return filepath.Dir(r.programs.APIServer) }

// Add boots hosts, side by side, and returns once their sshd answers.
func (r *Rack) Add(ctx context.Context, names ...string) ([]*Host, error) {
	var group errgroup.Group
	first := len(r.hosts)
	for _, name := range names {
		number := firstHostNumber + len(r.hosts)
		h := &Host{Name: name, Address: fmt.Sprint(subnet, number), rack: r, number: number, dir: filepath.Join(r.Dir, "hosts", name)}
		r.hosts = append(r.hosts, h)
		group.Go(func() error { return h.start(ctx) })
	}
	return r.hosts[first:], group.Wait()
}

// Command returns a command for the administrator's machine, which reaches the hosts and nothing else.
func (r *Rack) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + r.network.namespace("net"), "--", program}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, []string{"HOME=" + r.Dir, "TMPDIR=" + r.Dir, "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}
	return cmd
}

// Stop ends every host, and leaves nothing behind.
func (r *Rack) Stop() error {
	var errs []error
	for _, h := range r.hosts {
		errs = append(errs, h.stop())
	}
	r.network.release()
	return errors.Join(append(errs, os.RemoveAll(r.Dir))...)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, cmp.Or(stderr.String(), string(out)))
	}
	return strings.TrimSpace(string(out)), err
}
