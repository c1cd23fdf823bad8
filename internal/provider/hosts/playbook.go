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

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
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

// join adds masters first, as the playbook for nodes refuses any new master.
func (j *playbookJoin) join(ctx context.Context) {
	if err := j.recordUnfinished(ctx); err != nil {
		j.concludeAll(ctx, j.Pending(), err)
		return
	}
	j.finishAll(ctx, only(j.Pending(), func(a *Addition) bool { return a.Stage == Registered }))
	for _, role := range j.roles() {
		// A playbook that fails may stop for every host, so it runs again for those that it did not fail on.
		for {
			wave := only(j.Pending(), func(a *Addition) bool { return a.ControlPlane == (role == "master") })
			if len(wave) == 0 {
				break
			}
			j.joinWave(ctx, j.playbook(role), wave)
		}
	}
	if err := j.recordUnfinished(context.WithoutCancel(ctx)); err != nil {
		j.Advice = append(j.Advice, err.Error()+"; run the same command again")
	}
}

// joinWave concludes at least one of the hosts.
func (j *playbookJoin) joinWave(ctx context.Context, playbook string, wave []*Addition) {
	// OKD 4's playbook refuses a host that has a Node, and would only approve its certificate and wait.
	if late := only(wave, func(a *Addition) bool { return a.Stage == HalfJoined && j.Cluster.Kind == OKD4 }); len(late) > 0 {
		j.finishAll(ctx, late)
		return
	}
	output := playOutput{failed: map[string]string{}}
	log, err := os.CreateTemp("", "poolwright-playbook-*.log")
	if err != nil {
		j.concludeAll(ctx, wave, err)
		return
	}
	j.board.sink.Note(fmt.Sprintf("running %s; its output goes to %s", playbook, log.Name()))
	if err = cmp.Or(j.play(ctx, playbook, wave, log, &output), log.Close()); err == nil {
		for _, a := range wave {
			a.Stage = Registered
		}
		j.finishAll(ctx, wave)
		return
	}
	failed := only(wave, func(a *Addition) bool { return output.failed[a.Host] != "" })
	if len(failed) == 0 || ctx.Err() != nil {
		failed = wave
	}
	for _, a := range failed {
		j.conclude(ctx, a, fmt.Errorf("the playbook failed: %s; see %s", cmp.Or(output.failed[a.Host], output.lastError, err.Error()), log.Name()))
	}
	if j.Cluster.Kind == OKD4 {
		j.noteRegistered(ctx, only(wave, (*Addition).pending))
	}
}

// noteRegistered finds the hosts that a playbook of OKD 4 brought as far as a Node.
func (j *playbookJoin) noteRegistered(ctx context.Context, wave []*Addition) {
	for _, a := range wave {
		node, err := j.Cluster.findNode(ctx, a.Node)
		if node != nil {
			a.Stage, err = HalfJoined, j.Cluster.canApprove()
		}
		if err != nil {
			j.conclude(ctx, a, err)
		}
	}
}

func (j *playbookJoin) finishAll(ctx context.Context, wave []*Addition) {
	inParallel(wave, func(a *Addition) {
		var approve []requestKind
		if a.Stage == HalfJoined {
			approve = append(approve, servingRequest)
		}
		j.conclude(ctx, a, j.finish(ctx, a, approve...))
	})
	j.moveReady()
}

func (j *playbookJoin) concludeAll(ctx context.Context, wave []*Addition, err error) {
	for _, a := range wave {
		j.conclude(ctx, a, err)
	}
}

func (j *playbookJoin) play(ctx context.Context, playbook string, wave []*Addition, log io.Writer, output *playOutput) error {
	args, done, err := j.inventoryFor(wave)
	if err != nil {
		return err
	}
	defer done()
	for _, password := range j.roster.files.VaultPasswords {
		args = append(args, "--vault-password-file", absolute(password))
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

// inventoryFor returns the flags for an inventory whose new groups hold only the wave. --limit would not
// do, as the playbooks take their hosts from the groups, and check those that are left out without facts.
func (j *playbookJoin) inventoryFor(wave []*Addition) (flags []string, done func(), err error) {
	r, change := j.roster, inventory.Regrouping{Groups: newGroups, Keep: hostNames(wave), Add: map[string][]string{}}
	if r.installer == nil && len(r.in(newGroups)) == len(wave) {
		return []string{"--inventory", absolute(r.File)}, func() {}, nil
	}
	// Those that have joined, and could not be moved, are masters and nodes to the playbook.
	for _, a := range only(j.Additions, func(a *Addition) bool { return a.Stage == Ready && a.MovedTo == nil }) {
		for _, group := range a.Groups {
			change.Add[r.destination(group)] = append(change.Add[r.destination(group)], a.Host)
		}
	}
	folder, err := os.MkdirTemp("", "poolwright-inventory-")
	if err != nil {
		return nil, nil, err
	}
	done = func() { os.RemoveAll(folder) }
	file, err := r.Export(folder, change)
	// Inventories name their certificates and other files by this variable.
	extra, jsonErr := json.Marshal(map[string]string{"inventory_dir": absolute(r.Folder())})
	if err = cmp.Or(err, jsonErr); err != nil {
		done()
		return nil, nil, err
	}
	return []string{"--inventory", file, "--extra-vars", string(extra)}, done, nil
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
		delete(o.failed, recap[1])
	} else if message, found := strings.CutPrefix(line, "ERROR! "); found {
		o.lastError = message
	}
	return false
}
