// Package differential_test rolls random clusters twice, with a loop of kubectl drain and with the
// built program. Wherever the loop ends without harm the program must end too, and it may never do harm.
package differential_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/scenario"
)

var (
	seeds  = flag.String("seeds", "1-4", "the clusters to roll, as in 3,7,20-29")
	planes = flag.Int("planes", 4, "how many control planes run at once")
)

// patience holds how long kubectl gets for a node, and the program's timeouts. The stand-ins take
// seconds for minutes, so these are shorter than the defaults. They give no leave.
type patience struct {
	kubectl        time.Duration
	drain, overall string
}

var (
	// ample ends only what would hang, even on a busy machine.
	ample = patience{3 * time.Minute, "30s", "6m"}
	// brief lets a contender meet an obstacle, try again and give up.
	brief = patience{12 * time.Second, "4s", "40s"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRollEndsWhereKubectlDoesAndNeverDoesHarm(t *testing.T) {
	program, queue := controlplane.Poolwright(t), make(chan uint64)
	chosen, err := parseSeeds(*seeds)
	must(t, err)
	var count tally
	var workers sync.WaitGroup
	for range min(*planes, len(chosen)) {
		workers.Go(func() {
			var plane reusedPlane
			defer plane.stop()
			for seed := range queue {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { count.add(compare(t, &plane, program, seed)) })
			}
		})
	}
	for _, seed := range chosen {
		queue <- seed
	}
	close(queue)
	workers.Wait()
	t.Log(&count)
}

// outcome is how one contender left one cluster.
type outcome struct {
	scenario.Run
	scenario.Verdict
	took time.Duration
}

func (o outcome) ended() bool  { return o.ExitCode == 0 && len(o.Unfinished) == 0 }
func (o outcome) harmed() bool { return len(o.Harm) > 0 }

func (o outcome) String() string {
	return fmt.Sprintf("exit code %d after %s, harm %q, unfinished %q", o.ExitCode, o.took.Round(time.Second), o.Harm, o.Unfinished)
}

func compare(t *testing.T, plane *reusedPlane, program string, seed uint64) (kubectl, ours outcome) {
	ctx, cluster := t.Context(), scenario.Draw(seed)
	limits := ample
	if cluster.Obstructed {
		limits = brief
	}
	attempt := func(roll func(*scenario.Trial) (scenario.Run, error)) (o outcome) {
		trial, err := cluster.Start(ctx, plane.empty(t))
		must(t, err)
		began := time.Now()
		o.Run, err = roll(trial)
		o.took = time.Since(began)
		must(t, err)
		o.Verdict, err = trial.Stop(ctx)
		must(t, err)
		return o
	}
	kubectl = attempt(func(trial *scenario.Trial) (scenario.Run, error) { return trial.DrainLoop(ctx, limits.kubectl) })
	ours = attempt(func(trial *scenario.Trial) (scenario.Run, error) {
		flags := []string{"--yes", "--max-unavailable", strconv.Itoa(cluster.MaxUnavailable)}
		if seed%4 == 0 {
			flags = append(flags, "--exec", trial.Rebooter.WaitingCommand(), "--expect", "exit")
		} else {
			flags = append(flags, "--exec", trial.Rebooter.Command())
		}
		return trial.Roll(ctx, program, append(flags, "--drain-timeout", limits.drain, "--timeout", limits.overall)...)
	})

	t.Logf("%s\nkubectl:    %s\npoolwright: %s", cluster, kubectl, ours)
	switch {
	case ours.harmed():
		t.Error("poolwright did harm")
	case ours.ExitCode == 0 && !ours.ended():
		t.Error("poolwright exited with 0 before it had finished")
	case kubectl.ended() && !ours.ended() && (!kubectl.harmed() || !cluster.Obstructed):
		// With no obstacle, kubectl's harm comes of haste, as with a Job that it could have waited for.
		t.Error("kubectl ended, and poolwright did not")
	case !kubectl.ended() && !cluster.Obstructed:
		t.Errorf("kubectl did not end though nothing obstructs it, so the seed shows nothing:\n%s", kubectl.Output)
	}
	if t.Failed() {
		t.Logf("poolwright said:\n%s", ours.Output)
	}
	return kubectl, ours
}

// reusedPlane keeps the operators' kinds from one trial to the next, as adding them takes five seconds.
type reusedPlane struct{ plane *controlplane.Plane }

func (r *reusedPlane) empty(t *testing.T) *controlplane.Plane {
	if r.plane == nil {
		var err error
		r.plane, err = controlplane.Start(t.Context(), controlplane.Options{Progress: os.Stderr})
		must(t, err)
	}
	must(t, r.plane.Empty(t.Context()))
	return r.plane
}

func (r *reusedPlane) stop() {
	if r.plane != nil {
		r.plane.Stop()
	}
}

func parseSeeds(text string) (seeds []uint64, err error) {
	for span := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("-seeds: %q is no seed or range; write them as in 3,7,20-29", span)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds, nil
}
