package rack

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// The addresses exist only inside the rack's namespaces, which have no way out.
const (
	subnet          = "10.77.0."
	gateway         = subnet + "1"
	firstHostNumber = 10
)

func (h *Host) plugIn(ctx context.Context) error {
	const outside = `ip link add "$1" type veth peer name eth0 netns "$2" && ip link set "$1" master bridge0 up && ip route add "$3" via "$4"`
	pods := fmt.Sprintf("10.78.%d.0/24", h.number)
	if _, err := output(h.rack.Command(ctx, "sh", "-c", outside, "plug", fmt.Sprint("port", h.number), h.machine.pid(), pods, h.Address)); err != nil {
		return err
	}
	const inside = `ip link set lo up && ip address add "$1/24" dev eth0 && ip link set eth0 up && ip route add default via "$2"`
	_, err := output(exec.CommandContext(ctx, "nsenter", "--net="+h.machine.namespace("net"), "sh", "-c", inside, "plug", h.Address, gateway))
	return err
}

// Dial connects to an address of the rack.
func (r *Rack) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inNetwork(r, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// inNetwork makes a socket in the rack's network.
func inNetwork[Socket any](r *Rack, open func() (Socket, error)) (socket Socket, err error) {
	inside, err := os.Open(r.network.namespace("net"))
	if err != nil {
		return socket, err
	}
	defer inside.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		var outside *os.File
		if outside, err = os.Open("/proc/thread-self/ns/net"); err != nil {
			return
		}
		defer outside.Close()
		if err = unix.Setns(int(inside.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
		// A thread that cannot go back stays locked, and so ends with this goroutine.
		if unix.Setns(int(outside.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return socket, err
}
