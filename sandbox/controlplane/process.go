package controlplane

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

const startTimeout = 2 * time.Minute

// process is a running component, with its output in a log file.
type process struct {
	name   string
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

func startProcess(dir, program string, args ...string) (*process, error) {
	name := filepath.Base(program)
	p := &process{name: name, log: filepath.Join(dir, name+".log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p.cmd = exec.Command(program, args...) //nolint:noctx // It outlives the context of Start.
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// Memory is traded for CPU, which benchmarks share with the plane. The
	// user's own environment stays out: ETCD_* and KWOK_* would reconfigure it.
	p.cmd.Env = []string{"HOME=" + dir, "GOGC=400", "GOMEMLIMIT=1500MiB"}
	p.cmd.SysProcAttr = childAttributes()
	started := make(chan error)
	go func() {
		// The parent-death signal fires when the starting thread ends, so keep that thread.
		runtime.LockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // It only ever ends by a kill or a crash; the log tells which.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return p, nil
}

// Serve runs another server beside the planes, on a loopback address that it gets in a flag.
func Serve(ctx context.Context, dir, program, addressFlag string, args ...string) (address string, stop func(), _ error) {
	address, err := freeAddress(ctx)
	if err != nil {
		return "", func() {}, err
	}
	p, err := startProcess(dir, program, append(args, addressFlag, address)...)
	if err != nil {
		return "", func() {}, err
	}
	return address, p.kill, nil
}

// kill ends the process at once: the plane holds nothing worth a graceful stop.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

// await polls ready until it succeeds, or the process ends.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s exited while starting:\n%s", p.name, p.logTail())
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready: %w\n%s", p.name, errors.Join(ctx.Err(), err), p.logTail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// reservations holds, for each port handed out, the UDP port of that number. It keeps other sandboxes
// from picking the TCP port while its server does not listen.
var reservations sync.Map

// freeAddress picks a loopback port below the ephemeral range, so that no
// outgoing connection takes it before, or between, two runs of its server.
func freeAddress(ctx context.Context) (string, error) {
	var last error
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		reservation, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
		if last = err; err != nil {
			continue
		}
		reservations.Store(address, reservation)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if last = err; err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("find a free port on loopback: %w", last)
}
