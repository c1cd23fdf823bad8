package hosts_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

// atTerminal runs the program on a terminal, where some lines have been typed ahead.
func (w world) atTerminal(typed string, args ...string) (string, error) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	w.Check(err)
	defer keyboard.Close()
	w.Check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	w.Check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	w.Check(err)
	cmd := exec.CommandContext(w.T.Context(), controlplane.Poolwright(w.T), args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + w.Plane.Kubeconfig, "TERM=dumb", "PATH=" + os.Getenv("PATH")}, terminal, terminal, terminal
	w.Check(cmd.Start())
	terminal.Close()
	_, err = keyboard.WriteString(typed)
	w.Check(err)
	screen, _ := io.ReadAll(keyboard) // It ends in an error once the program has gone.
	return string(screen), cmd.Wait()
}

func TestInstallerFileWithNoNewHostsPromptsForThem(t *testing.T) {
	w := begin(t, "", "w1")
	file := w.installer("")
	const nodes = "n1\nw1\nzone west\nzone=west\n\n"
	for _, answer := range []string{"n", "y"} {
		screen, err := w.atTerminal(nodes+answer+"\n", "hosts", "scaleup", "-c", file)
		saved, _ := os.ReadFile(file)
		agreed := answer == "y"
		if (err == nil) != agreed || strings.Contains(string(saved), "w1") != agreed || !strings.Contains(screen, "That is listed already") {
			t.Fatalf("after %q: %v\n%s\n%s", answer, err, screen, saved)
		}
	}
	w.want("w1's zone", "west", w.Node("w1").Labels["zone"])
}
