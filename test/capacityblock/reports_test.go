package capacityblock_test

import (
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

// These are the failures that users of other tools have reported.

// Terraform's AWS provider gave up on a block that was slow to be created, and lost track of it.
func TestSlowBlockIsRecordedAtOnceAndResumed(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{Lag: 10 * time.Minute, Payment: 11 * time.Hour})
	s.offer(ec2.Offering{})
	ctx, giveUp := rig.CutOff(t.Context())
	waiting := s.Begin(ctx, append(s.apply(), "--wait")...)
	s.Eventually("the wait for the block", func() bool { return waiting.Said("payment-pending") || waiting.Ended() })
	giveUp()
	result := waiting.Wait()
	id := s.bill(1)[0].ReservationID
	if result.Code != 1 || s.record() != (record{"bought", id}) {
		t.Fatalf("the record is %+v, after:\n%s", s.record(), result)
	}
	s.Must(4, s.line("apply --yes"), id, "payment-pending")
	s.EC2.Advance(11 * time.Hour)
	s.Must(4, s.line("apply --yes"), id, "scheduled")
	s.bill(1)
}

// Terraform's AWS provider planned a block cleanly, and then failed to convert the purchase's values.
func TestPlannedPurchaseGoesThroughTheSDKWithEveryValue(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.EC2.AddStock(ec2.Stock{HourlyCents: 1180})
	block := s.spec.HyperShift.CapacityBlock
	s.spec.Size, block.Duration.Duration, block.MaxFee = new(int32(64)), 182*day, "4000000"
	block.Tags["cost centre"] = "r&d <ü>=1"
	// 64 instances × 4368 hours × 11.80
	s.Must(0, s.line("plan"), "3298713.60 USD")
	s.Must(4, s.apply())
	r := s.reservation(s.bill(1)[0].ReservationID)
	if r.Count != 64 || r.End.Sub(r.Start) != 182*day || r.Platform != "Linux/UNIX" || r.Tags["cost centre"] != "r&d <ü>=1" || r.Tags["poolwright.dev/request"] != "first-run" {
		t.Errorf("it bought %+v", r)
	}
}

// A Terraform module's launches into a block were rejected for want of the market type, and dstack
// failed on ordinary reservations, which come with no type. The stand-in does both.
func TestMarketTypeIsDerivedEvenFromAnAbsentField(t *testing.T) {
	t.Parallel()
	hosted := controlplane.Shared(t)
	for market, block := range map[string]bool{"CapacityBlocks": true, "OnDemand": false} {
		t.Run(market, func(t *testing.T) {
			s := newShopOn(t, hosted, ec2.Config{})
			id := s.hold(ec2.Reservation{Block: block}).ID
			s.Must(0, s.line("apply --yes"), "is ready, with 1 node")
			s.placed(id, market, 1)
			if s.reservation(id).Free != 0 || len(s.Cluster.Refusals()) > 0 {
				t.Errorf("the instance is not in the reservation; EC2 refused %v", s.Cluster.Refusals())
			}
		})
	}
}

// eksctl passes a reservation's id on unchecked, and its faults surface only at launch.
func TestHeldReservationIsCheckedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.spec.Size = new(int32(2))
	for want, r := range map[string]ec2.Reservation{
		"holds p5.48xlarge, and the pool asks for p4d.24xlarge": {Count: 2, InstanceType: "p5.48xlarge"},
		"is in zone us-east-1c":                                 {Count: 2, Zone: "us-east-1c"},
		"holds 1 instance, and the pool asks for 2":             {Block: true, Start: s.EC2.Now().Add(day)},
		"has dedicated tenancy":                                 {Count: 2, Dedicated: true},
		"is cancelled":                                          {Count: 2, State: "cancelled"},
		"has ended":                                             {Count: 2, Block: true, Start: s.EC2.Now().Add(-2 * day)},
	} {
		id := s.hold(r).ID
		s.refuses(s.apply(), id+" "+want)
	}
	s.spec.HyperShift.CapacityReservation.ID = "cr-0123456789abcdef0"
	s.refuses(s.apply(), "no such reservation as cr-0123456789abcdef0 in us-east-1")
}
