package capacityblock_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

// rows returns a table's lines after the header, with single spaces between the cells.
func rows(table string) (lines []string) {
	for line := range strings.Lines(table) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines[min(1, len(lines)):]
}

func TestOffersAreListedByPriceWithHourlyFeesAndLocalTimes(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{PageSize: 1})
	start := time.Date(2100, time.March, 1, 11, 30, 0, 0, time.UTC)
	s.EC2.AdvanceTo(start.Add(-day))
	s.EC2.AddOffering(ec2.Offering{Count: 2, Fee: "1132.80", Start: start, End: start.Add(2 * day)})
	s.EC2.AddOffering(ec2.Offering{Count: 2, Fee: "960", Zone: "us-east-1b", Start: start.Add(day), End: start.Add(3 * day)})
	s.EC2.AddOffering(ec2.Offering{Count: 2, Fee: "1003", Start: start.Add(5*time.Hour + 30*time.Minute), End: start.Add(2 * day)})

	cmd := s.program(rig.Line("blocks offers --instance-type p4d.24xlarge --count 2 --duration 2d"), "TZ=Asia/Tokyo", "KUBECONFIG=")
	s.Check(cmd.Run())
	want := []string{
		"us-east-1b 960.00 USD 10.00 USD 2d 2100-03-02T11:30Z 2100-03-04T11:30Z 2100-03-02T20:30+09:00 2100-03-04T20:30+09:00 <none>",
		"us-east-1a 1003.00 USD 11.80 USD 42h30m 2100-03-01T17:00Z 2100-03-03T11:30Z 2100-03-02T02:00+09:00 2100-03-03T20:30+09:00 too short",
		"us-east-1a 1132.80 USD 11.80 USD 2d 2100-03-01T11:30Z 2100-03-03T11:30Z 2100-03-01T20:30+09:00 2100-03-03T20:30+09:00 <none>",
	}
	if got := rows(resultOf(cmd).Out); !slices.Equal(got, want) {
		t.Errorf("the offers are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}

	s.spec.HyperShift.CapacityBlock.MaxFee = "2000"
	type verdict struct {
		Fee    struct{ Amount string }
		Flaw   string
		Chosen bool
	}
	var verdicts []verdict
	s.Check(json.Unmarshal([]byte(s.Must(0, s.line("blocks offers --count 2 --duration 48h -o json")).Out), &verdicts))
	if len(verdicts) != 3 || verdicts[0].Flaw != "in another zone" || verdicts[1].Chosen || !verdicts[2].Chosen || verdicts[2].Fee.Amount != "1132.80" {
		t.Errorf("for the pool, they are %+v", verdicts)
	}
	s.Must(0, rig.Line("blocks offers --instance-type p5.48xlarge"), "EC2 offers no Capacity Block of 1 × p5.48xlarge for 24h")
}

func TestFaultySearchIsRefusedBeforeTheCall(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	for flags, want := range map[string]string{
		"--count 0": "use 1 to 64", "--count 65": "use 1 to 64", "--duration 15d": "use 336h or 504h", "--duration 27w": "use 4368h", "--duration soon": "like 24h, 3d or 4w",
		"--start-after 2999-01-01": "8 weeks ahead", "--end-before 2020-01-01T00:00:00Z": "do not fit", "--start-after friday": "write it like",
	} {
		s.refuses(rig.Line("blocks offers --instance-type p4d.24xlarge "+flags), want)
	}
	s.refuses(rig.Line("blocks offers"), "--instance-type")
	s.refuses(s.line("blocks offers --region eu-west-1"), "leave out --region")
	if calls := s.EC2.Calls(); len(calls) > 0 {
		t.Errorf("EC2 was called: %v", calls)
	}
}

func TestListShowsStateAndTimeLeft(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.Must(0, rig.Line("blocks list -o json"), "[]")
	now := s.EC2.Now()
	s.EC2.AddReservation(ec2.Reservation{})
	// The spare half hours keep the hours from turning while the test runs.
	later := s.EC2.AddReservation(ec2.Reservation{Block: true, Count: 4, Start: now.Add(9*day + 150*time.Minute)})
	active := s.EC2.AddReservation(ec2.Reservation{Block: true, Count: 2, Start: now.Add(-time.Hour), End: now.Add(3*day + 2*time.Hour)})
	ending := s.EC2.AddReservation(ec2.Reservation{Block: true, Start: now.Add(-day), End: now.Add(20 * time.Minute)})
	s.offer(ec2.Offering{})
	s.Must(4, s.apply())
	bought := s.bill(1)[0].ReservationID

	got := rows(s.Must(0, rig.Line("blocks list")).Out)
	for i, want := range [][2]string{
		{ending + " active p4d.24xlarge 1 us-east-1a", "terminating <none>"}, {active + " active p4d.24xlarge 2", "3d1h <none>"},
		{bought + " scheduled p4d.24xlarge 1", "first-run"}, {later + " scheduled p4d.24xlarge 4", "starts in 9d2h <none>"},
	} {
		if len(got) != 4 || !strings.HasPrefix(got[i], want[0]) || !strings.HasSuffix(got[i], want[1]) {
			t.Fatalf("row %d is not %q:\n%s", i, want, strings.Join(got, "\n"))
		}
	}
	if got = rows(s.Must(0, s.line("blocks list -o wide"), bought, "283.20 USD").Out); len(got) != 1 {
		t.Errorf("the pool's blocks are %q", got)
	}
}
