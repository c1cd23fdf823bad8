package runner

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/rollout"
)

const (
	// Namespace holds the records and the Lease.
	Namespace = metav1.NamespaceSystem

	recordVersion = "1"
	recordLabel   = "poolwright.dev/rollout"
	recordPrefix  = "poolwright-rollout-"
	// largestRoster bounds what a record's members may unpack to.
	largestRoster = 64 << 20

	versionKey  = "version"
	rolloutKey  = "rollout.json"
	steeringKey = "steering.json"
	rosterKey   = "members.json.gz"
)

// Record is what the cluster keeps of a rollout, in one ConfigMap.
type Record struct {
	// ID is the hash of the job's identity.
	ID string `json:"id"`
	Header
	Steering rollout.Steering `json:"steering"`
	Roster

	uid, version string
}

// Header is the part of a record that people may read with kubectl.
type Header struct {
	Title string       `json:"title"`
	Kind  rollout.Kind `json:"kind"`
	// Targets names the pools, or the selector.
	Targets []string  `json:"targets,omitempty"`
	Began   time.Time `json:"began"`
	// Finished is zero until the rollout is complete or aborted.
	Finished time.Time `json:"finished,omitzero"`
	// Verdict is how the last run ended; it is nil during a run, and after a crash.
	Verdict *rollout.Verdict `json:"verdict,omitempty"`
	// Runner wrote the record last, at Seen. No other writes it without taking it over.
	Runner string    `json:"runner"`
	Seen   time.Time `json:"seen"`

	Waiting     string    `json:"waiting,omitempty"`
	Budgets     []Use     `json:"budgets,omitempty"`
	ExpectedEnd time.Time `json:"expectedEnd,omitzero"`
}

// Use is how much of a node budget is spent.
type Use struct {
	Name  string `json:"name"`
	Down  int    `json:"down"`
	Limit int    `json:"limit"`
}

// Roster is the part of a record that grows with the cluster, and is stored compressed.
type Roster struct {
	Members []rollout.Member `json:"members"`
	// Waits says, by name, what the members in flight wait for.
	Waits map[string]string `json:"waits,omitempty"`
	Known []string          `json:"known,omitempty"`
}

func idOf(identity string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))[:10]
}

// Open reports whether the same command would resume the rollout.
func (r *Record) Open() bool { return r.Finished.IsZero() }

// Named returns the names of the members that are in one of these phases.
func (r *Record) Named(phases ...rollout.Phase) []string {
	var names []string
	for i := range r.Members {
		if slices.Contains(phases, r.Members[i].Phase) {
			names = append(names, r.Members[i].Name)
		}
	}
	return names
}

// Status describes the record for a display.
func (r *Record) Status() progress.Status {
	status := progress.Status{Title: r.Title, Waiting: r.Waiting, ExpectedEnd: r.ExpectedEnd}
	for i := range r.Members {
		status.Rows = append(status.Rows, rowOf(&r.Members[i], r.Waits[r.Members[i].Name]))
	}
	for _, use := range r.Budgets {
		status.Budgets = append(status.Budgets, progress.Budget(use))
	}
	return status
}

func rowOf(m *rollout.Member, waiting string) progress.Row {
	row := progress.Row{Name: m.Name, Phase: string(m.Phase), Waiting: m.Message, Since: m.Since()}
	switch {
	case m.Phase.InFlight():
		row.State, row.Waiting = progress.Active, waiting
	case m.Phase == rollout.Failed:
		row.State = progress.Troubled
	case m.Phase != rollout.Pending:
		row.State = progress.Done
	}
	return row
}

func (r *Record) encode() (*corev1.ConfigMap, error) {
	header, err := json.MarshalIndent(r.Header, "", "  ")
	if err != nil {
		return nil, err
	}
	steering, err := json.Marshal(r.Steering)
	if err != nil {
		return nil, err
	}
	var roster bytes.Buffer
	packer := gzip.NewWriter(&roster)
	if err := errors.Join(json.NewEncoder(packer).Encode(r.Roster), packer.Close()); err != nil {
		return nil, err
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: recordPrefix + r.ID, ResourceVersion: r.version,
			Labels: map[string]string{recordLabel: r.ID, "app.kubernetes.io/managed-by": "poolwright"},
		},
		Data:       map[string]string{versionKey: recordVersion, rolloutKey: string(header), steeringKey: string(steering)},
		BinaryData: map[string][]byte{rosterKey: roster.Bytes()},
	}, nil
}

// decodeHead reads all but the roster.
func decodeHead(m *corev1.ConfigMap) (*Record, error) {
	if version := m.Data[versionKey]; version != recordVersion {
		return nil, fmt.Errorf("rollout record %s/%s has format %q, and this program reads %s; use a newer Poolwright", m.Namespace, m.Name, version, recordVersion)
	}
	r := &Record{ID: m.Labels[recordLabel], uid: string(m.UID), version: m.ResourceVersion}
	err := errors.Join(json.Unmarshal([]byte(m.Data[rolloutKey]), &r.Header), json.Unmarshal([]byte(m.Data[steeringKey]), &r.Steering))
	return r, damaged(m, err)
}

func decode(m *corev1.ConfigMap) (*Record, error) {
	r, err := decodeHead(m)
	if err != nil {
		return nil, err
	}
	roster, err := gzip.NewReader(bytes.NewReader(m.BinaryData[rosterKey]))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(roster, largestRoster)).Decode(&r.Roster)
	}
	return r, damaged(m, err)
}

func damaged(m *corev1.ConfigMap, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rollout record %s/%s is damaged (%w); delete that ConfigMap, and check its nodes by hand", m.Namespace, m.Name, err)
}
