package capacityblock_test

import (
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

const asExtendWrites = "Mon 2 Jan 2006 15:04:05 MST"

func TestExtensionNeedsConsentALimitAndAName(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.offer(ec2.Offering{})
	s.refuses(s.extend(), "has bought no block yet")
	s.Must(4, s.apply())
	block := s.reservation(s.bill(1)[0].ReservationID)
	// 48 hours × 11.80
	s.Must(0, s.line("blocks extend --by 2d --dry-run"), "566.40 USD", "11.80 USD", block.End.Add(2*day).Format(asExtendWrites))
	for flags, want := range map[string]string{
		"--request more --max-fee 600 --yes":                      "pass --buy",
		"--request more --max-fee 600 --buy":                      "pass --yes",
		"--request more --yes --buy":                              "--max-fee",
		"--max-fee 600 --yes --buy":                               "--request",
		"--request more --max-fee 566.39 --yes --buy":             "costs 566.40 USD, which is not within the limit of 566.39 USD",
		"--request more --max-fee 600 --currency EUR --yes --buy": "not within the limit of 600.00 EUR",
		"--request more --max-fee 6e9 --yes --buy":                "is not an amount",
		"--by 36h --request more --max-fee 600 --yes --buy":       "use 24h or 48h",
	} {
		s.refuses(s.line("blocks extend --by 2d "+flags), want)
	}
	extend := "blocks extend --request more --max-fee 566.4 --by "
	s.Must(0, s.line(extend+"2d --yes --buy"), "now ends on "+block.End.Add(2*day).Format(asExtendWrites))
	s.Must(0, s.line(extend+"2d"), "buys nothing again")
	s.refuses(s.line(extend+"3d --yes --buy"), "was used to extend by 48h")
	s.hold(ec2.Reservation{Block: true})
	s.refuses(s.line(extend+"2d --currency USD --yes --buy"), "was used to extend Capacity Block "+block.ID)
	s.bill(2)
}

func TestBlockThatCannotBeExtendedCostsNoSearch(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	now := s.EC2.Now()
	for want, r := range map[string]ec2.Reservation{
		"no Capacity Block":        {},
		"in its last hour":         {Block: true, End: now.Add(59 * time.Minute)},
		"only in its last 56 days": {Block: true, End: now.Add(57 * day)},
		"is expired":               {Block: true, Start: now.Add(-2 * day)},
		"only once it is paid for": {Block: true, State: "payment-pending"},
	} {
		s.hold(r)
		s.refuses(s.extend(), want)
	}
	if searches := s.calls(ec2.Call.Searches); searches != 0 {
		t.Errorf("EC2 was searched %d times", searches)
	}
	s.EC2.SellOut(s.hold(ec2.Reservation{Block: true}).ID)
	s.refuses(s.extend(), "EC2 offers no extension")
}

func TestExtensionIsFollowedUntilItsPaymentSettles(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{Payment: time.Hour})
	block := s.hold(ec2.Reservation{Block: true})
	s.EC2.SetQuirks(ec2.Quirks{FailPayments: true})
	s.Must(4, s.extend(), "payment-pending", "is due on "+block.End.Add(-time.Hour).Format(asExtendWrites))
	s.refuses(s.extend("--request", "again"), "not paid for yet")
	s.EC2.Advance(12 * time.Hour)
	s.refuses(s.extend(), "payment-failed", "new --request value")

	s.EC2.SetQuirks(ec2.Quirks{})
	waiting := s.Begin(t.Context(), s.extend("--request", "again", "--wait")...)
	s.Eventually("the wait for the payment", func() bool { return waiting.Said("AWS to collect the fee") || waiting.Ended() })
	s.EC2.Advance(time.Hour)
	if result := waiting.Wait(); result.Code != 0 || !s.reservation(block.ID).End.Equal(block.End.Add(day)) {
		t.Errorf("it ended with %d:\n%s", result.Code, result)
	}
	s.bill(2)
}

func TestExtensionMovesTheDrainOfARunningApply(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, controlplane.Shared(t), ec2.Config{})
	block := s.hold(ec2.Reservation{Block: true})
	attending := s.Begin(t.Context(), s.line("apply --yes --until-end")...)
	awaits := func(end time.Time) {
		due := end.Add(-time.Hour).Format(asPlansWrite) + ", to drain"
		s.Eventually("the wait for "+due, func() bool { return attending.Said(due) || attending.Ended() })
	}
	awaits(block.End)
	s.Must(0, rig.Line("blocks extend gpu --by 24h --request more --max-fee 300 --currency USD --yes --buy"+s.At()))
	s.EC2.AdvanceTo(block.End)
	awaits(block.End.Add(day))
	s.placed(block.ID, "CapacityBlocks", 1)
	s.EC2.AdvanceTo(block.End.Add(day - 59*time.Minute))
	if result := attending.Wait(); result.Code != 0 {
		t.Fatalf("it ended with %d:\n%s", result.Code, result)
	}
	s.placed(block.ID, "CapacityBlocks", 0)
}
