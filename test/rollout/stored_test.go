package rollout_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
	shared "poolwright.dev/poolwright/test/rig"
)

// storedCommand is that of the records in testdata.
const storedCommand = "echo $POOLWRIGHT_NODE >>updated"

func (r *rig) storeRecord(version string) {
	sample, err := os.ReadFile("testdata/record-v1.yaml")
	r.must(err)
	r.write("record.yaml", strings.Replace(string(sample), `version: "1"`, `version: "`+version+`"`, 1))
	r.kubectl("create", "-f", "record.yaml")
}

func TestRecordOfAnEarlierReleaseIsResumedByTheSameCommand(t *testing.T) {
	r := newRig(t, 4)
	r.storeRecord("1")
	r.start("rollout", "status").exits(0, "1 of 4 nodes done", "status 7")
	r.roll("--exec", storedCommand, "--resume").exits(0, "resuming", "Skipped: n-4", "Rolled 2 of 3 remaining nodes", "on, rolled 1 node.")
	r.expectUpdated("n-2 n-3")
}

func TestRolloutThatTheFirstReleaseWasKilledInIsFinished(t *testing.T) {
	r := newRig(t, 4)
	r.place("web", "n-2 n-3 n-4", workload.Pod{})
	stored := &shared.Rig{T: t, Plane: r.Plane}
	record := stored.Restore("testdata/killed-exec.yaml")
	r.roll("--exec", storedCommand).exits(0, "resuming", "Rolled 3 of 3 remaining nodes")
	r.expectUpdated("n-2 n-3 n-4")
	stored.WantFinished(record)
}

// The expected values are those that the first release printed for its own snapshot.
func TestSnapshotOfTheFirstReleaseGivesTheSameForecast(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), controlplane.Poolwright(t), strings.Fields("roll --dry-run -o json --max-unavailable 2 --snapshot testdata/snapshot-1.json")...).Output()
	var got answer
	if json.Unmarshal(out, &got) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var blockers []string
	for _, blocker := range got.Blockers {
		blockers = append(blockers, blocker.Reason+" "+blocker.Object)
	}
	if want := []string{"BudgetAllowsNoDisruption default/db", "EmptyDirData default/cache-1"}; !slices.Equal(blockers, want) || got.Evictions != 2 || int(got.DurationSeconds) != 340 {
		t.Errorf("the forecast is %+v", got)
	}
}

func TestRecordOfALaterReleaseIsLeftAlone(t *testing.T) {
	r := newRig(t, 2)
	r.storeRecord("99")
	r.roll().exits(1, "use a newer Poolwright")
	r.expectUpdated("")
}

// edit changes a record as a person with kubectl might.
type edit func(*rig, *corev1.ConfigMap)

// editRecord changes the cluster's only record.
func (r *rig) editRecord(change edit) {
	r.Helper()
	maps := r.Client.CoreV1().ConfigMaps("kube-system")
	r.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		list, err := maps.List(r.ctx, metav1.ListOptions{LabelSelector: "poolwright.dev/rollout"})
		r.must(err)
		change(r, &list.Items[0])
		_, err = maps.Update(r.ctx, &list.Items[0], metav1.UpdateOptions{})
		return err
	}))
}

func (r *rig) substitute(text, pattern, replacement string) string {
	r.Helper()
	changed := regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
	if changed == text {
		r.Fatalf("%s is not in %s", pattern, text)
	}
	return changed
}

func inText(key, pattern, replacement string) edit {
	return func(r *rig, m *corev1.ConfigMap) { m.Data[key] = r.substitute(m.Data[key], pattern, replacement) }
}

func inMembers(pattern, replacement string) edit {
	return func(r *rig, m *corev1.ConfigMap) {
		unpacker, err := gzip.NewReader(bytes.NewReader(m.BinaryData["members.json.gz"]))
		r.must(err)
		text, err := io.ReadAll(unpacker)
		r.must(err)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err = io.WriteString(packer, r.substitute(string(text), pattern, replacement))
		r.must(err)
		r.must(packer.Close())
		m.BinaryData["members.json.gz"] = packed.Bytes()
	}
}

func cutMembers(_ *rig, m *corev1.ConfigMap) {
	m.BinaryData["members.json.gz"] = m.BinaryData["members.json.gz"][:40]
}

func seenAgo(age time.Duration) edit {
	return inText("rollout.json", `"seen": "[^"]*"`, `"seen": "`+time.Now().Add(-age).UTC().Format(time.RFC3339)+`"`)
}

func TestRolloutThatStoppedOverThreeDaysAgoNeedsAChoice(t *testing.T) {
	r := newRig(t, 4)
	r.storeRecord("1")
	r.editRecord(seenAgo(73 * time.Hour))
	r.roll("--exec", storedCommand).exits(3, "1 of 4 nodes done", "--resume", "--again")
	r.expectUpdated("")
	r.roll("--exec", storedCommand, "--again").exits(0, "Rolled 4 of 4 nodes")
	r.expectUpdated("n-1 n-2 n-3 n-4")
}

func TestRolloutThatIsRecentOrWasMeantToWaitNeedsNoChoice(t *testing.T) {
	r := newRig(t, 4)
	for _, prepare := range []func(){
		func() { r.editRecord(seenAgo(71 * time.Hour)) },
		func() { r.editRecord(inText("rollout.json", `"failed"`, `"postponed"`)) },
		func() {
			r.start("rollout", "pause").exits(0)
			r.start("rollout", "resume").exits(0)
		},
	} {
		r.storeRecord("1")
		prepare()
		r.roll("--exec", storedCommand).exits(0, "resuming")
		r.expectUpdated("n-2 n-3")
		r.remove("updated")
		r.home = t.TempDir()
		r.kubectl("delete", "-f", "record.yaml")
	}
}

func TestBlockedRecordOfTheFirstReleaseOpensWholeAndFinishes(t *testing.T) {
	r := newRig(t, 3)
	sample, err := os.ReadFile("testdata/record-v1-blocked.yaml")
	r.must(err)
	r.write("record.yaml", string(sample))
	r.kubectl("create", "-f", "record.yaml")
	// Steering writes the record in today's form.
	r.start("rollout", "resume").exits(0)
	if blockers := r.status().Blockers; len(blockers) != 1 || blockers[0].Reason != "CordonedByOthers" || !slices.Equal(blockers[0].Nodes, []string{"n-3"}) {
		t.Errorf("the blockers are %+v", blockers)
	}
	r.roll("--exec", storedCommand, "--resume").exits(0, "Rolled 1 of 1 remaining node")
	r.expectUpdated("n-3")
}

func TestDamagedRecordIsAClearErrorAndAbortGivesItsNodesBack(t *testing.T) {
	r := newRig(t, 3)
	r.kubectl("label", "node", "n-3", "pool=other", "--overwrite")
	r.place("web", "n-1 n-2", workload.Pod{})
	r.write("hold", "")
	roll := func() *process {
		return r.rollWith(`beforeDrain: [{exec: 'while [ -e hold ]; do sleep 0.05; done'}]`)
	}
	for cause, change := range map[string]edit{
		`the phase "drainning"`: inMembers(`"draining"`, `"drainning"`),
		"pool number 7":         inMembers(`"phase"`, `"target":7,"phase"`),
		"n-2 is listed twice":   inMembers(`"n-1"`, `"n-2"`),
		"entry 1 names no node": inMembers(`"name":"n-1",`, ``),
		"a negative count":      inMembers(`"phase"`, `"hook":-1,"phase"`),
		"it lists no node":      inMembers(`"members"`, `"nodes"`),
		"json.gz: invalid char": inMembers(`"members":`, `members:`),
		"json.gz: unexpected":   cutMembers,
		"rollout.json: invalid": inText("rollout.json", `"title"`, `title`),
		`"patch" is no kind`:    inText("rollout.json", `"update"`, `"patch"`),
		"steering.json: json":   inText("steering.json", `\{\}`, `{"paused": "yes"}`),
		`"one" is no format`:    inText("version", `1`, `one`),
	} {
		p := roll()
		r.until("a cordon", func() bool { return len(r.cordoned()) == 1 })
		p.kill()
		r.editRecord(change)
		roll().exits(1, "is damaged", cause, "rollout abort")
		r.start("rollout", "status").exits(1, cause, "rollout abort")
		r.roll("--exec", "true").exits(1, "is in another rollout", cause)
		r.start("rollout", "abort").exits(0, "is aborted")
		if nodes := r.kubectl("get", "nodes", "-o", "yaml"); strings.Contains(nodes, "poolwright.dev/") || strings.Contains(nodes, "unschedulable: true") {
			t.Fatalf("with %s, a mark is left:\n%s", cause, nodes)
		}
	}
	r.expectUpdated("")
}

func TestDamagedRecordSparesOtherRolloutsAndTheNodeThatItUpdates(t *testing.T) {
	r := newRig(t, 2)
	r.killDuringUpdate("--node", "n-1")
	r.editRecord(cutMembers)
	r.roll("--node", "n-2", "--exec", "true", "--max-unavailable", "2").exits(0, "Rolled 1 of 1 node")
	r.start("rollout", "abort").exits(0, "n-1 (updating) stays cordoned")
	r.expectCordoned("n-1")
}

func TestLiveRunnerWritesADamagedRecordAnew(t *testing.T) {
	r := newRig(t, 2)
	r.write("hold", "")
	p := r.roll()
	r.untilUpdating(1)
	r.editRecord(inText("rollout.json", `"title"`, `title`))
	p.says("record is damaged")
	r.remove("hold")
	p.exits(0)
	r.expectUpdated("n-1 n-2")
}

func TestRecordWithoutItsLabelIsAClearError(t *testing.T) {
	r := newRig(t, 4)
	r.storeRecord("1")
	r.kubectl("label", "-f", "record.yaml", "poolwright.dev/rollout-")
	r.roll("--exec", storedCommand).exits(1, "has lost its label", "kubectl label")
	r.expectUpdated("")
}

// crowd fills a record with a rollout of 5,000 nodes, of which a fifth is in flight and the rest blocked or done.
func crowd(record *runner.Record, nameLength int) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(length int, letters string) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	name := func(length int) string { return word(length, "abcdefghijklmnopqrstuvwxyz0123456789") }
	uid := func() string { return word(32, "0123456789abcdef") }
	moment := func() time.Time { return record.Began.Add(time.Duration(random.Int64N(int64(time.Hour)))) }
	record.Members, record.Waits, record.Verdict = nil, map[string]string{}, &rollout.EndState{Outcome: rollout.Blocked}
	for i := range 5000 {
		node, pod := name(nameLength), "shop/"+name(63)
		m := rollout.Member{Name: node, Node: node, Phase: rollout.Pending, Message: "given back: pod " + pod + " has no controller"}
		record.Budgets = append(record.Budgets, runner.Use{Name: "kubernetes.io/hostname=" + node, Limit: 1})
		if i%5 < 3 {
			m.Message, m.Try, m.Before = "", 1, rollout.Baseline{UID: uid(), BootID: uid()}
			m.Phase, m.Started, m.Drained, m.Updated, m.Ended = rollout.Done, moment(), moment(), moment(), moment()
			m.Losses = []rollout.Loss{{Kind: rollout.DeletedPastBudget, Object: pod, Node: node, Message: "pod " + pod + " was deleted"}}
		}
		if i%5 == 0 {
			m.Phase, m.Ended, record.Waits[node] = rollout.Verifying, time.Time{}, "waiting for node "+node+" to boot again"
			m.Labels = map[string]string{"kubernetes.io/hostname": node[:63], "pool": "workers"}
		}
		for j := 0; j < 3 && m.Phase == rollout.Pending; j++ {
			pod = "shop/" + name(63)
			record.Verdict.Blockers = append(record.Verdict.Blockers, rollout.Blocker{
				Reason: rollout.UnmanagedPod, Kind: "Pod", Object: pod, Nodes: []string{node}, Message: "pod " + pod + " has no controller",
			})
		}
		record.Members = append(record.Members, m)
	}
}

func TestRecordOfFiveThousandBlockedNodesFitsItsConfigMap(t *testing.T) {
	r := newRig(t, 0)
	r.storeRecord("1")
	c, err := cluster.Connect(r.Config)
	r.must(err)
	for _, nameLength := range []int{63, 253} {
		written, err := runner.Steer(r.ctx, c, "ebf224c1ca", func(record *runner.Record) error {
			crowd(record, nameLength)
			return nil
		})
		r.must(err)
		records, err := runner.Records(r.ctx, c)
		r.must(err)
		read := records[0]
		r.must(read.Damaged())
		essence := func(m rollout.Member) string {
			if m.Phase.InFlight() {
				return fmt.Sprint(m.Name, m.Node, m.Phase, m.Try, m.Before, m.Labels)
			}
			return fmt.Sprint(m.Name, m.Node, m.Phase, m.Try)
		}
		if !slices.EqualFunc(written.Members, read.Members, func(a, b rollout.Member) bool { return essence(a) == essence(b) }) {
			t.Errorf("with names of %d letters, the record has lost something that a runner needs", nameLength)
		}
		if len(read.Verdict.Blockers) == 0 || len(written.Verdict.Blockers) != 6000 {
			t.Errorf("%d blockers are stored, and the run keeps %d of 6000", len(read.Verdict.Blockers), len(written.Verdict.Blockers))
		}
		r.start("rollout", "status").exits(0, "2000 of 5000 nodes done", "was shortened")
	}
}
