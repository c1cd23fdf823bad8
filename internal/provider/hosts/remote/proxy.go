package remote

import (
	"context"
	"io"
	"net"
	"os/exec"
	"runtime"
)

// startProxy returns a connection to the standard streams of a ProxyCommand.
func startProxy(command string) (net.Conn, error) {
	shell := []string{"sh", "-c", "exec " + command}
	if runtime.GOOS == "windows" {
		shell = []string{"cmd", "/C", command}
	}
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, shell[0], shell[1:]...)
	near, far := net.Pipe()
	cmd.Stdout = far
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, err
	}
	// Whichever side ends, the other sees its stream close, and reports that.
	go func() {
		_, _ = io.Copy(stdin, far)
		stop()
	}()
	go func() {
		_ = cmd.Wait()
		far.Close()
	}()
	return near, nil
}
