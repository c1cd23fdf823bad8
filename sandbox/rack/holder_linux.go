package rack

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

// holder is a process that keeps a network and a mount namespace alive. It ends with this program.
type holder struct {
	cmd   *exec.Cmd
	stdin io.Closer
}

// hold makes the namespaces, and runs a script in them.
func hold(script string, args ...string) (*holder, error) {
	words := append([]string{"--net", "--mount", "--propagation", "private", "sh", "-c", script + " && echo && exec cat", "holder"}, args...)
	h := &holder{cmd: exec.CommandContext(context.Background(), "unshare", words...)}
	var stderr bytes.Buffer
	h.cmd.Stderr, h.cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Setpgid: true}
	stdout, err := h.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if h.stdin, err = h.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := h.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		h.release()
		return nil, fmt.Errorf("make a namespace: %s", stderr.String())
	}
	return h, nil
}

func (h *holder) pid() string { return strconv.Itoa(h.cmd.Process.Pid) }

func (h *holder) namespace(kind string) string { return "/proc/" + h.pid() + "/ns/" + kind }

func (h *holder) release() {
	if h != nil {
		h.stdin.Close()
		_ = h.cmd.Wait() // However it ended, its namespaces are gone.
	}
}
