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
	// Repository is the only one that the hosts' package managers know.
	Repository *Repository

	programs programs.Set
	// version is that of the hosts at first, and older the folder of its programs.
	version, newest, older string
	keys                   *sshkeys.Ring
	images                 []byte
	network                *holder
	hosts                  []*Host
}

// Missing says what this machine lacks to run a rack, or returns "".
func Missing() string {
	if os.Geteuid() != 0 {
		return "root"
	}
	for _, program := range []string{"/usr/sbin/sshd", "containerd", "runc", "busybox", "/usr/lib/cni/ptp", "ip", "iptables", "curl", "sudo", "/lib/systemd/systemd", "dnf", "zypper", "rpmbuild", "createrepo_c"} {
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
func Start(ctx context.Context, progress io.Writer) (*Rack, error) {
	return start(ctx, progress, false)
}

// StartOlder is Start for hosts that install the minor version before the newest from the Repository, which has both.
func StartOlder(ctx context.Context, progress io.Writer) (*Rack, error) {
	return start(ctx, progress, true)
}

// Newest is the version of Kubernetes that the hosts have, or can be upgraded to.
func (r *Rack) Newest() string { return r.newest }

func versionIn(ctx context.Context, folder string) (string, error) {
	version, err := output(exec.CommandContext(ctx, filepath.Join(folder, "kubeadm"), "version", "-o", "short"))
	if err != nil {
		return "", fmt.Errorf("a rack needs kubeadm from conda-forge, and so micromamba: %w", err)
	}
	return version, nil
}

func start(ctx context.Context, progress io.Writer, older bool) (_ *Rack, err error) {
	if missing := Missing(); missing != "" {
		return nil, errors.New("a rack needs " + missing)
	}
	r := &Rack{}
	if r.programs, err = programs.Find(ctx, progress); err != nil {
		return nil, err
	}
	if r.older = r.kubernetes(); older {
		if r.older, err = programs.OlderKubernetes(ctx, progress); err != nil {
			return nil, err
		}
	}
	if r.newest, err = versionIn(ctx, r.kubernetes()); err != nil {
		return nil, err
	}
	if r.version, err = versionIn(ctx, r.older); err != nil {
		return nil, err
	}
	if r.images, err = images(r.version, r.newest); err != nil {
		return nil, err
	}
	if r.Dir, err = os.MkdirTemp("", "poolwright-rack-"); err != nil {
		return nil, err
	}
	if r.keys, err = sshkeys.NewRing(r.Dir); err == nil {
		// The gateway routes between the hosts' pods.
		r.network, err = hold("echo 1 >/proc/sys/net/ipv4/ip_forward && ip link set lo up && ip link add bridge0 type bridge && ip address add " + gateway + "/24 dev bridge0 && ip link set bridge0 up")
	}
	if err == nil {
		err = r.serveRepository(ctx)
	}
	if err == nil && older {
		err = errors.Join(r.Repository.addKubernetes(ctx, r.version, r.older), r.Repository.addKubernetes(ctx, r.newest, r.kubernetes()))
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

// Hosts returns the hosts in the order in which they were added.
func (r *Rack) Hosts() []*Host { return r.hosts }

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
	if r.Repository != nil {
		errs = append(errs, r.Repository.server.Close())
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
