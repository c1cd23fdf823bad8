package rollout_test

import (
	"os"
	"strings"
	"testing"
)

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
	r.roll("--exec", "echo $POOLWRIGHT_NODE >>updated").exits(0, "resuming", "Skipped: n-4")
	r.expectUpdated("n-2 n-3")
}

func TestRecordOfALaterReleaseIsLeftAlone(t *testing.T) {
	r := newRig(t, 2)
	r.storeRecord("99")
	r.roll().exits(1, "use a newer Poolwright")
	r.expectUpdated("")
}
