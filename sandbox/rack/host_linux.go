package rack

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Host is one machine. Root and the user ops, who may use sudo, log in with the rack's key.
type Host struct {
	Name, Address string

	rack    *Rack
	number  int
	dir     string
	hostKey ssh.PublicKey
	// machine holds what outlasts a reboot: the network, and the disk.
	machine *holder
	cgroups cgroups

	mu sync.Mutex
	// power is the init's input. Closing it ends every process of the host.
	power   io.Closer
	stopped bool
	// down is closed at the end of this boot, and off at the end of the last.
	down, off chan struct{}
}

func (h *Host) start(ctx context.Context) (err error) {
	if err := h.writeSeed(); err != nil {
		return err
	}
	if h.machine, err = hold(`mkdir "$1" && mount -t tmpfs -o mode=755 disk "$1"`, filepath.Join(h.dir, "disk")); err != nil {
		return err
	}
	if err := h.plugIn(ctx); err != nil {
		return err
	}
	h.off = make(chan struct{})
	go func() {
		defer close(h.off)
		// An init that ends well has been asked to reboot.
		for cmd := h.boot(); cmd != nil; cmd = h.boot() {
			err := cmd.Wait()
			if close(h.down); err != nil {
				return
			}
		}
	}()
	return h.Await(ctx)
}

// boot returns nil if the host stays off.
func (h *Host) boot() *exec.Cmd {
	h.mu.Lock()
	defer h.mu.Unlock()
	console, err := os.OpenFile(filepath.Join(h.dir, "console"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil
	}
	defer console.Close()
	// A kubelet that finds the groups of the last boot's containers takes a minute to start.
	if err = h.cgroups.remove(); err == nil {
		h.cgroups, err = makeCgroups(filepath.Base(h.rack.Dir) + "-" + h.Name)
	}
	if err != nil {
		fmt.Fprintln(console, err)
		return nil
	}
	const enterCgroups = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`
	args := append(append([]string{"-c", enterCgroups, "boot"}, h.cgroups...), "--",
		"nsenter", "--net="+h.machine.namespace("net"), "--mount="+h.machine.namespace("mnt"),
		"unshare", "--mount", "--propagation", "private", "--uts", "--ipc", "--cgroup", "--pid", "--fork", "--kill-child",
		filepath.Join(h.dir, "seed/etc/rack/assemble"), h.Name, filepath.Join(h.dir, "seed"), filepath.Join(h.dir, "disk"),
		h.rack.kubernetes(), h.rack.older, filepath.Dir(h.rack.programs.Etcd))
	cmd := exec.CommandContext(context.Background(), "sh", args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = console, console, &syscall.SysProcAttr{Setsid: true}
	if h.stopped {
		return nil
	}
	power, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		fmt.Fprintln(console, err)
		return nil
	}
	h.power, h.down = power, make(chan struct{})
	return cmd
}

// Await returns once sshd answers.
func (h *Host) Await(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-h.off:
			return false, io.EOF
		default:
			_, last = h.Run(ctx, "true")
			return last == nil, nil
		}
	})
	if err != nil {
		console, _ := os.ReadFile(filepath.Join(h.dir, "console"))
		return fmt.Errorf("host %s did not boot (%w): %s", h.Name, last, console)
	}
	return nil
}

// CutPower ends every process of the host at once, and returns once they are gone. It then boots again.
func (h *Host) CutPower() {
	h.mu.Lock()
	power, down := h.power, h.down
	h.mu.Unlock()
	if power != nil {
		power.Close()
		<-down
	}
}

// Run runs a shell command on the host as root, and returns all its output.
func (h *Host) Run(ctx context.Context, command string) (string, error) {
	address := net.JoinHostPort(h.Address, "22")
	wire, err := h.rack.Dial(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer wire.Close()
	defer context.AfterFunc(ctx, func() { wire.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(wire, address, &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(h.rack.keys.User)}, HostKeyCallback: ssh.FixedHostKey(h.hostKey),
	})
	if err != nil {
		return "", err
	}
	session, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return "", err
	}
	out, err := session.CombinedOutput(command)
	if err != nil {
		err = fmt.Errorf("on %s: %w: %s", h.Name, err, out)
	}
	return string(out), err
}

func (h *Host) stop() error {
	h.mu.Lock()
	h.stopped = true
	h.mu.Unlock()
	if h.CutPower(); h.off != nil {
		<-h.off
	}
	h.machine.release()
	return h.cgroups.remove()
}

// UseSystemd boots the host again, with the real systemd as its init in place of the stand-in.
func (h *Host) UseSystemd(ctx context.Context) error {
	if _, err := h.Run(ctx, "rm /usr/local/bin/systemctl /usr/local/bin/reboot && touch /etc/rack/systemd"); err != nil {
		return err
	}
	h.CutPower()
	return h.Await(ctx)
}
