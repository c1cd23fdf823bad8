// Package capacityblock_test checks that money is spent once, and only as agreed.
package capacityblock_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

const day = 24 * time.Hour

func TestMain(m *testing.M) {
	// The SDK reads these itself in the commands that run in this process.
	for name, value := range map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull} {
		if os.Setenv(name, value) != nil {
			os.Exit(2)
		}
	}
	controlplane.Main(m)
}

// shop is a hosted cluster with an AWS account of its own, and the file of a pool "gpu".
type shop struct {
	*rig.HyperShift
	spec v1alpha1.PoolSpec
}

// newShop is for pools that get no nodes, so all its tests share their control planes.
func newShop(t *testing.T, config ec2.Config) *shop {
	t.Helper()
	return newShopOn(t, controlplane.Kept(t, "hosted", func(context.Context, *controlplane.Plane) error { return nil }), config)
}

func newShopOn(t *testing.T, hosted *controlplane.Plane, config ec2.Config) *shop {
	t.Helper()
	cloud := ec2.Start(config)
	t.Cleanup(cloud.Close)
	s := &shop{HyperShift: rig.NewHyperShift(t, hosted, rig.HyperShiftConfig{EC2: cloud})}
	s.spec = s.Spec(1)
	s.spec.HyperShift.InstanceType = "p4d.24xlarge"
	s.spec.HyperShift.CapacityBlock = &v1alpha1.CapacityBlock{
		Request: "first-run", Duration: metav1.Duration{Duration: day}, MaxFee: "400.00", Currency: "USD", Tags: map[string]string{"team": "research"},
	}
	return s
}

// offer puts up an offering that starts in three days, later than any test's clock gets by chance.
func (s *shop) offer(o ec2.Offering) *ec2.Offering {
	o.Start = s.EC2.Now().Truncate(day).Add(3*day + 11*time.Hour + 30*time.Minute)
	return s.EC2.AddOffering(o)
}

// hold makes the pool one on a reservation that the account has already.
func (s *shop) hold(r ec2.Reservation) ec2.Reservation {
	id := s.EC2.AddReservation(r)
	s.spec.HyperShift.CapacityBlock, s.spec.HyperShift.CapacityReservation = nil, &v1alpha1.CapacityReservation{ID: id}
	return s.reservation(id)
}

func (s *shop) reservation(id string) ec2.Reservation {
	r, _ := s.EC2.Reservation(id)
	return r
}

// line is a command line for the pool as it is now described.
func (s *shop) line(words string, more ...string) []string {
	return rig.Line(words, append(more, "-f", s.PoolFile("gpu", s.spec))...)
}

func (s *shop) apply() []string { return s.line("apply --yes --buy") }

func (s *shop) extend(more ...string) []string {
	return s.line("blocks extend --by 1d --request more --max-fee 283.20 --currency USD --yes --buy", more...)
}

// program returns the built program, not yet started.
func (s *shop) program(line []string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.T.Context(), controlplane.Poolwright(s.T), line...)
	cmd.Env = slices.Concat([]string{"HOME=" + s.T.TempDir()}, s.Env(), env)
	cmd.Stdout, cmd.Stderr = &strings.Builder{}, &strings.Builder{}
	return cmd
}

func resultOf(ended *exec.Cmd) rig.Result {
	return rig.Result{Code: ended.ProcessState.ExitCode(), Out: ended.Stdout.(*strings.Builder).String(), Err: ended.Stderr.(*strings.Builder).String()}
}

// bill fails the test unless EC2 has counted so many purchases, and returns them.
func (s *shop) bill(count int) []ec2.Purchase {
	s.T.Helper()
	purchases := s.EC2.Purchases()
	if len(purchases) != count {
		s.T.Fatalf("EC2 counts %d purchases, want %d: %v", len(purchases), count, purchases)
	}
	return purchases
}

func (s *shop) calls(matches func(ec2.Call) bool) int {
	return len(slices.DeleteFunc(s.EC2.Calls(), func(c ec2.Call) bool { return !matches(c) }))
}

func (s *shop) records() []corev1.ConfigMap {
	s.T.Helper()
	list, err := s.Management.Client.CoreV1().ConfigMaps(s.Namespace).List(s.T.Context(), metav1.ListOptions{LabelSelector: "poolwright.dev/purchase"})
	s.Check(err)
	return list.Items
}

type record struct{ Outcome, ReservationID string }

// record returns the namespace's only one.
func (s *shop) record() (r record) {
	s.T.Helper()
	records := s.records()
	if len(records) != 1 {
		s.T.Fatalf("there are %d records", len(records))
	}
	s.Check(json.Unmarshal([]byte(records[0].Data["purchase.json"]), &r))
	return r
}

func (s *shop) deleteRecord(name string) {
	s.T.Helper()
	s.Check(s.Management.Client.CoreV1().ConfigMaps(s.Namespace).Delete(s.T.Context(), name, metav1.DeleteOptions{}))
}

// placed fails the test unless the NodePool names a reservation, and has so many replicas.
func (s *shop) placed(id, market string, replicas int64) {
	s.T.Helper()
	n, err := s.Cluster.NodePool(s.T.Context(), "gpu")
	s.Check(err)
	named, _, _ := unstructured.NestedStringMap(n.Object, "spec", "platform", "aws", "placement", "capacityReservation")
	if has, _, _ := unstructured.NestedInt64(n.Object, "spec", "replicas"); named["id"] != id || named["marketType"] != market || has != replicas {
		s.T.Errorf("the NodePool has %d replicas on %v, want %d on %s as %s", has, named, replicas, id, market)
	}
}

// refuses fails the test unless a command ends with one error that holds some texts, having bought
// and written nothing.
func (s *shop) refuses(line []string, texts ...string) {
	s.T.Helper()
	purchases, writes := len(s.EC2.Purchases()), len(s.Writes())
	said := s.Must(1, line, texts...).Err
	if strings.Count(said, "error:") != 1 || strings.Contains(said, "operation error") || strings.Contains(said, s.EC2.Getenv("AWS_SECRET_ACCESS_KEY")) {
		s.T.Errorf("that is not one clear error:\n%s", said)
	}
	if s.bill(purchases); len(s.Writes()) != writes {
		s.T.Errorf("%q wrote %v", line, s.Writes()[writes:])
	}
}

// sideBySide runs subtests that mostly wait, more of them at once than go test would.
func sideBySide[Case any](t *testing.T, cases map[string]Case, run func(*testing.T, Case)) {
	var group errgroup.Group
	group.SetLimit(8)
	for name, c := range cases {
		group.Go(func() error {
			t.Run(name, func(t *testing.T) { run(t, c) })
			return nil
		})
	}
	_ = group.Wait() // the subtests report for themselves
}
