package hosts

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// playbookJoin leaves the joining to openshift-ansible.
type playbookJoin struct{ *Scaleup }

// roles returns the playbooks to run, in order.
func (j *playbookJoin) roles() []string {
	if slices.ContainsFunc(j.Additions, func(a *Addition) bool { return a.ControlPlane }) {
		return []string{"master", "node"}
	}
	return []string{"node"}
}

// join updates the inventory after each wave: the playbooks refuse a new host that has joined, and the
// one for nodes refuses any new master.
func (j *playbookJoin) join(ctx context.Context) {
	j.finishAll(ctx, only(j.Pending(), func(a *Addition) bool { return a.Stage == Registered }), nil)
	for _, role := range j.roles() {
		wave := only(j.Pending(), func(a *Addition) bool { return a.ControlPlane == (role == "master") })
		if len(wave) > 0 {
			j.finishAll(ctx, wave, j.run(ctx, j.playbook(role), wave))
		}
	}
}

func (j *playbookJoin) finishAll(ctx context.Context, wave []*Addition, failures map[string]error) {
	inParallel(wave, func(a *Addition) {
		err := failures[a.Host]
		if err == nil {
			err = j.finish(ctx, a)
		}
		j.conclude(ctx, a, err)
	})
	j.moveReady()
}

// run returns the hosts of the wave that the playbook failed on.
func (j *playbookJoin) run(ctx context.Context, playbook string, wave []*Addition) map[string]error {
	output := playOutput{failed: map[string]string{}, passed: map[string]bool{}}
	log, err := os.CreateTemp("", "poolwright-playbook-*.log")
	if err == nil {
		j.board.sink.Note(fmt.Sprintf("running %s; its output goes to %s", playbook, log.Name()))
		err = cmp.Or(j.play(ctx, playbook, wave, log, &output), log.Close())
	}
	failures := map[string]error{}
	for _, a := range wave {
		switch {
		case err == nil:
		case log == nil:
			failures[a.Host] = err
		// Only a failure on another new host leaves this one's part sure to be whole.
		case output.passed[a.Host] && slices.ContainsFunc(wave, func(other *Addition) bool { return output.failed[other.Host] != "" }):
		default:
			failures[a.Host] = fmt.Errorf("the playbook failed: %s; see %s", cmp.Or(output.failed[a.Host], output.lastError, err.Error()), log.Name())
		}
	}
	return failures
}

func (j *playbookJoin) play(ctx context.Context, playbook string, wave []*Addition, log io.Writer, output *playOutput) error {
	file, done, err := j.inventoryFile()
	if err != nil {
		return err
	}
	defer done()
	args := []string{"--inventory", absolute(file)}
	for _, password := range j.roster.files.VaultPasswords {
		args = append(args, "--vault-password-file", absolute(password))
	}
	var others []string
	for _, host := range j.roster.in(newGroups) {
		if !slices.Contains(hostNames(wave), host.Name) {
			others = append(others, "!"+host.Name)
		}
	}
	if len(others) > 0 {
		args = append(args, "--limit", "all,localhost,"+strings.Join(others, ","))
	}
	cmd := exec.CommandContext(ctx, "ansible-playbook", append(args, absolute(playbook))...)
	// The playbooks' own ansible.cfg applies in their folder, but for its trust in any host key.
	cmd.Dir = j.folder()
	cmd.Env = append(os.Environ(), "ANSIBLE_STDOUT_CALLBACK=default", "ANSIBLE_NOCOLOR=1", "ANSIBLE_NOCOWS=1", "ANSIBLE_HOST_KEY_CHECKING=True", "PYTHONUNBUFFERED=1")
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	reader, writer := io.Pipe()
	cmd.Stdout = io.MultiWriter(log, writer)
	cmd.Stderr = cmd.Stdout
	go func() { writer.CloseWithError(cmp.Or(cmd.Run(), io.EOF)) }()
	for lines := bufio.NewReader(reader); ; {
		line, err := lines.ReadString('\n')
		if output.read(strings.TrimSpace(line)) {
			for _, a := range wave {
				j.board.phase(a.Host, "installing", output.task)
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// inventoryFile writes out what an installer file stands for, with only the pending hosts as new.
func (j *playbookJoin) inventoryFile() (path string, done func(), err error) {
	if j.roster.installer == nil {
		return j.roster.File, func() {}, nil
	}
	ready := hostNames(only(j.Additions, func(a *Addition) bool { return a.Stage == Ready }))
	inv, err := j.roster.installer.Inventory(func(name string) bool {
		return len(among(j.roster.Host(name), newGroups)) > 0 && !slices.Contains(ready, name)
	})
	if err != nil {
		return "", nil, err
	}
	folder, err := os.MkdirTemp("", "poolwright-inventory-")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(folder, "hosts.yml")
	return path, func() { os.RemoveAll(folder) }, os.WriteFile(path, inv.YAML(), 0o600)
}

func absolute(path string) string {
	full, _ := filepath.Abs(path) // It fails only without a working folder, where the path was of no use.
	return cmp.Or(full, path)
}

var (
	taskLine  = regexp.MustCompile(`^(?:TASK|RUNNING HANDLER) \[(.*)\]`)
	fatalLine = regexp.MustCompile(`^(?:fatal|failed): \[([^\]\s]+)[^\]]*\].*? => (.*)`)
	recapLine = regexp.MustCompile(`^(\S+)\s+: ok=\d+.*unreachable=(\d+)\s+failed=(\d+)`)
)

// playOutput follows what ansible-playbook prints.
type playOutput struct {
	task, lastError string
	failed          map[string]string
	passed          map[string]bool
}

// read reports whether the line begins a task.
func (o *playOutput) read(line string) bool {
	if task := taskLine.FindStringSubmatch(line); task != nil {
		o.task = "task " + task[1]
		return true
	}
	if fatal := fatalLine.FindStringSubmatch(line); fatal != nil {
		// The rest of a result can hold a command's arguments, so only the message is shown.
		var result struct{ Msg string }
		_ = json.Unmarshal([]byte(fatal[2]), &result)
		o.failed[fatal[1]] = strings.TrimSuffix(o.task+": "+result.Msg, ": ")
		o.lastError = "on " + fatal[1] + ", " + o.failed[fatal[1]]
	} else if recap := recapLine.FindStringSubmatch(line); recap != nil && recap[2] == "0" && recap[3] == "0" {
		o.passed[recap[1]] = true
		delete(o.failed, recap[1])
	} else if message, found := strings.CutPrefix(line, "ERROR! "); found {
		o.lastError = message
	}
	return false
}
