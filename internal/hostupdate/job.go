package hostupdate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/shell"
)

const (
	// StateFolder holds, on each host, a lock and what its jobs have left.
	StateFolder = "/var/lib/poolwright"
	// shutdownPatience is how long a host that kills its processes may take to go down.
	shutdownPatience = 2 * time.Minute
	// jobPoll is how long one call waits on the host.
	jobPoll = 20 * time.Second
	// terminated is the status of a script that SIGTERM has ended.
	terminated = "143"
	shownLines = 12
)

// job is long work that runs on the host, apart from any connection, and leaves its status there. It begins
// at most once for a request's Key, whichever runner asks.
type job struct {
	name, title, text string
	// users is set for a script of the user's, whose output may hold a secret.
	users bool
	// mayReboot lets a reboot count as the job's end.
	mayReboot bool
	// gate, if set, is asked just before the job begins.
	gate func() error
	// key is set on the job of an earlier try.
	key string
}

// jobState is what a host says of a job.
type jobState struct {
	// busy is set while other work keeps it from beginning.
	running, busy bool
	// boot is the host's boot id now, and began the one in which the job began. It is empty until then.
	boot, began string
	// status is empty until the job has ended by itself.
	status, log string
}

func (s *session) folderOf(j job) string {
	return fmt.Sprintf("%s/jobs/%s-%.8x", StateFolder, j.name, sha256.Sum256([]byte(cmp.Or(j.key, s.request.Key))))
}

// poll reports on a job. It first begins it if start is set, and waits a while for one that runs.
func (s *session) poll(ctx context.Context, j job, start bool, patience time.Duration) (jobState, error) {
	call := shell.Script{Text: shell.FactFunction + script("job")}
	if start {
		call.Input = []byte(j.text)
	}
	call.Args = append([]string{s.folderOf(j), StateFolder + "/lock", fmt.Sprint(patience.Seconds()), strconv.Itoa(len(call.Input))}, s.request.Environment()...)
	output, err := s.host.Run(ctx, call)
	facts := shell.Facts(output)
	return jobState{running: facts["running"] != "", busy: facts["busy"] != "", boot: facts["boot"], began: facts["began"], status: facts["status"], log: facts["log"]}, err
}

// advance is poll, after beginning a job that has never begun, if the host is free and the gate passes.
func (s *session) advance(ctx context.Context, j job, patience time.Duration) (jobState, error) {
	state, err := s.poll(ctx, j, false, patience)
	if err != nil || state.began != "" || state.busy || state.running {
		return state, err
	}
	// A host that boots from the network forgets its jobs.
	if sent := s.sentIn[j.name]; sent != "" && sent != state.boot {
		state.began = sent
		return state, nil
	}
	if j.gate != nil {
		if err := j.gate(); err != nil {
			return state, err
		}
	}
	s.sentIn[j.name] = state.boot
	// Any wait for another job would come between the gate and the start.
	return s.poll(ctx, j, true, 0)
}

// look returns a job's state without beginning it.
func (s *session) look(ctx context.Context, j job) (state jobState, err error) {
	err = s.persist(ctx, func() (err error) {
		state, err = s.poll(ctx, j, false, 0)
		return err
	})
	return state, err
}

// adopt returns the job of a failed try in place of a new one, if that still runs, or is a script that has succeeded.
func (s *session) adopt(ctx context.Context, j job) (job, error) {
	// The node would wait for a reboot that is past.
	if j.mayReboot && s.operation.Expect == rollout.ExpectReboot {
		return j, nil
	}
	for _, key := range s.request.FailedKeys {
		earlier := j
		earlier.key = key
		if state, err := s.look(ctx, earlier); err != nil || state.began != "" && state.running || j.users && state.status == "0" {
			return earlier, err
		}
	}
	return j, nil
}

// persist repeats a call for as long as the host cannot be reached.
func (s *session) persist(ctx context.Context, call func() error) error {
	return pool.Await(ctx, pool.Forever, s.request.Waiting, func() (string, error) { return unlessLost(call()) })
}

func unlessLost(err error) (waiting string, _ error) {
	// An API server that has just started refuses everything for a moment.
	if errors.Is(err, shell.ErrLost) || errors.Is(err, shell.ErrPodRefused) {
		return fmt.Sprintf("the host to answer again (%v)", err), nil
	}
	return "", err
}

// run returns once a job has ended. The rollout's timeout is its only limit.
func (s *session) run(ctx context.Context, j job) error {
	j, err := s.adopt(ctx, j)
	if err != nil {
		return err
	}
	s.request.Waiting(j.title + " to end")
	var killed time.Time
	return pool.Await(ctx, pool.Forever, s.request.Waiting, func() (string, error) {
		state, err := s.advance(ctx, j, jobPoll)
		cutOff, rebooted := state.status == "" || state.status == terminated, state.began != state.boot
		switch {
		case err != nil:
			return unlessLost(err)
		case state.began == "":
			return "earlier work on the host to end", nil
		case state.running:
			return j.title + " to end", nil
		case state.status == "0":
			return "", nil
		case !cutOff:
			return "", s.failure(j, state, "exited with status "+state.status)
		case rebooted && j.mayReboot && (state.status == terminated || s.operation.Expect == rollout.ExpectReboot):
			s.request.Note(s.request.Node + " rebooted before its command had returned")
			return "", nil
		case rebooted && state.status == terminated:
			return "", s.failure(j, state, "was cut off, as the host rebooted")
		case rebooted:
			return "", s.failure(j, state, "was cut off, as the host crashed or was reset")
		case j.mayReboot && within(&killed, shutdownPatience):
			return "the host to reboot, as its command was killed", nil
		}
		return "", s.failure(j, state, "was cut off, as the host killed it")
	})
}

// within reports whether a limit has yet to pass since it was first asked.
func within(since *time.Time, limit time.Duration) bool {
	*since = cmp.Or(*since, time.Now())
	return time.Since(*since) < limit
}

// failure shows the end of a job's output. The error goes into the record, which others read, so it
// quotes no script of the user's.
func (s *session) failure(j job, state jobState, how string) error {
	lines := lastLines(state.log)
	for _, line := range lines {
		s.request.Note(s.request.Node + " | " + line)
	}
	if !j.users && len(lines) > 0 {
		how += " (" + causeIn(lines) + ")"
	}
	return jobError(fmt.Sprintf("%s %s; %s/log on the node has its output", j.title, how, s.folderOf(j)))
}

type jobError string

func (e jobError) Error() string { return string(e) }
func (jobError) Unwrap() error   { return rollout.ErrCommandFailed }

var (
	urlLogin  = regexp.MustCompile(`://[^/\s]*@`)
	errorLine = regexp.MustCompile(`(?i)^\s*(E:|\[?error|dpkg: error|problem)`)
)

// lastLines returns the end of some output, without the logins that a repository's URL may hold.
func lastLines(output string) []string {
	output = urlLogin.ReplaceAllString(strings.ToValidUTF8(output, ""), "://")
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\r' || r == '\n' })
	return lines[max(len(lines)-shownLines, 0):]
}

// causeIn picks the first line that reports an error, or else the last.
func causeIn(lines []string) string {
	if i := slices.IndexFunc(lines, errorLine.MatchString); i >= 0 {
		return strings.TrimSpace(lines[i])
	}
	return strings.TrimSpace(strings.Join(lines[max(len(lines)-1, 0):], ""))
}
