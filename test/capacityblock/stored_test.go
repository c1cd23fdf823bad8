package capacityblock_test

import (
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

func TestPurchaseThatTheFirstReleaseRecordedIsUsedAndNotRepeated(t *testing.T) {
	for _, outcome := range []string{"bought", "unknown"} {
		t.Run(outcome, func(t *testing.T) {
			s := newShopOn(t, controlplane.Private(t), ec2.Config{})
			start, pool := s.offer(ec2.Offering{}).Start, s.Namespace+"/ml/gpu"
			id := s.EC2.AddReservation(ec2.Reservation{Block: true, Start: start, Tags: map[string]string{"poolwright.dev/pool": pool, "poolwright.dev/request": "first-run"}})

			// Only the times change, and the names that a test draws.
			text, err := os.ReadFile("testdata/" + outcome + ".yaml")
			s.Check(err)
			shifted := rig.ShiftTimes(string(text), start.Sub(time.Date(2027, time.January, 3, 11, 30, 0, 0, time.UTC)))
			var stored struct{ Record corev1.ConfigMap }
			s.Check(yaml.UnmarshalStrict([]byte(strings.NewReplacer("team1", s.Namespace, "cr-06fb6856573a97ede", id).Replace(shifted)), &stored))
			_, err = s.Management.Client.CoreV1().ConfigMaps(s.Namespace).Create(t.Context(), &stored.Record, metav1.CreateOptions{})
			s.Check(err)

			s.Must(4, s.apply(), id)
			s.EC2.AdvanceTo(start)
			s.Must(0, s.apply(), "is ready, with 1 node")
			if s.bill(0); s.record() != (record{"bought", id}) {
				t.Errorf("the record says %+v", s.record())
			}
		})
	}
}
