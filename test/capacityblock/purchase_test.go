package capacityblock_test

import (
	"path/filepath"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

const asPlansWrite = "Mon 2 Jan 2006 15:04 MST"

func TestPlanChoosesAndOnlyConsentBuys(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.offer(ec2.Offering{Fee: "399.00"})
	s.offer(ec2.Offering{Fee: "250.00", Zone: "us-east-1b"})
	s.offer(ec2.Offering{Fee: "100.00", Segments: 2})
	chosen := s.offer(ec2.Offering{Fee: "283.2000"})
	s.EC2.AddOffering(ec2.Offering{Fee: "90.00", Start: chosen.Start.Add(5 * time.Hour), End: chosen.End})

	s.Must(0, s.line("plan"), "283.20 USD", chosen.Start.Format(asPlansWrite), chosen.End.Format(asPlansWrite), "us-east-1b is cheaper, at 250.00 USD", "1 multi-segment offering left out")
	s.refuses(s.line("apply --buy"), "--yes")
	s.refuses(s.line("apply --yes"), "--buy")
	s.spec.HyperShift.CapacityBlock.MaxFee = "283.1999"
	s.refuses(s.apply(), "nothing is under maxFee 283.1999 USD", "costs 283.20 USD")

	s.spec.HyperShift.CapacityBlock.MaxFee = "283.2"
	before := s.calls(ec2.Call.Searches)
	s.Must(4, s.apply(), chosen.Start.Format(asPlansWrite))
	s.Must(4, s.line("apply --yes"))
	if bought, searches := s.bill(1)[0], s.calls(ec2.Call.Searches)-before; bought.Fee != chosen.Fee || searches != 1 {
		t.Errorf("it bought %+v after %d searches", bought, searches)
	}
}

func TestSavedPlanBuysOnlyTheReviewedOffering(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	saved := filepath.Join(t.TempDir(), "block.plan")
	apply := rig.Line("apply --yes --buy --plan", saved)
	taken := s.offer(ec2.Offering{Fee: "283.20"})
	s.offer(ec2.Offering{Fee: "300.00"})
	s.Must(0, s.line("plan --out", saved))
	s.EC2.Take(taken)
	s.Must(1, apply, "nothing was bought", "no longer for sale")
	s.bill(0)

	s.Must(0, s.line("plan --out", saved), "300.00 USD")
	s.offer(ec2.Offering{Fee: "200.00"})
	s.Must(4, apply)
	s.Must(4, apply)
	if bought := s.bill(1)[0]; bought.Fee != "300.00" || s.calls(ec2.Call.Searches) != 2 {
		t.Errorf("it bought %+v after %d searches", bought, s.calls(ec2.Call.Searches))
	}
}

func TestSavedPlanIsRefusedOnceItsOfferingHasBegun(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	saved, offering := filepath.Join(t.TempDir(), "block.plan"), s.offer(ec2.Offering{})
	s.Must(0, s.line("plan --out", saved))
	s.EC2.AdvanceTo(offering.Start.Add(time.Hour))
	s.refuses(rig.Line("apply --yes --buy --plan", saved), "no longer for sale", "plan again")
}

func TestRequestOutlivesItsPoolAndItsBlock(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	offering := s.offer(ec2.Offering{})
	s.Must(4, s.apply())
	id := s.bill(1)[0].ReservationID
	s.refuses(rig.Line("apply --yes --buy -f", s.PoolFile("other", s.spec)), `request "first-run" was used by pool`, id)
	s.Must(0, s.line("delete --yes"), "stays paid for")
	s.Must(4, s.apply())
	s.placed(id, "CapacityBlocks", 0)

	s.EC2.AdvanceTo(offering.End.Add(day))
	s.EC2.SetQuirks(ec2.Quirks{ForgetEnded: true})
	s.offer(ec2.Offering{})
	s.Must(0, s.apply(), "ended on")
	s.Must(0, s.line("delete --yes"))
	s.refuses(s.apply(), id+" has ended", "new request value")
	s.Must(0, s.line("blocks list -o wide"), id, "expired", "283.20 USD")

	s.spec.HyperShift.CapacityBlock.Request = "second-run"
	s.Must(4, s.apply())
	s.placed(s.bill(2)[1].ReservationID, "CapacityBlocks", 0)
}

func TestTagGuardsARequestWhoseRecordIsLost(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{PageSize: 1})
	for range 3 {
		s.EC2.AddReservation(ec2.Reservation{})
	}
	s.offer(ec2.Offering{})
	s.Must(4, s.apply())
	s.deleteRecord(s.records()[0].Name)
	s.Must(4, s.apply())
	if id := s.bill(1)[0].ReservationID; s.record() != (record{"bought", id}) {
		t.Errorf("the record is now %+v", s.record())
	}
}

func TestEditAfterThePurchaseBuysNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.EC2.AddStock(ec2.Stock{HourlyCents: 100})
	s.Must(4, s.apply())
	s.spec.HyperShift.CapacityBlock.Duration.Duration = 2 * day
	s.Must(4, s.apply(), "a longer duration", "blocks extend")
	s.spec.Size = new(int32(2))
	s.refuses(s.apply(), "holds 1 instance, and the pool asks for 2")
	s.spec.HyperShift.CapacityBlock.Request = "second-run"
	s.Must(0, s.line("plan"), `request "first-run" has already bought `+s.bill(1)[0].ReservationID)
	s.spec.HyperShift.CapacityBlock.Platform = "Ubuntu Pro"
	s.Must(0, s.line("plan"), "only an AMI of that platform can launch")
}

func TestFailedPaymentIsAnErrorAndIsNotBoughtAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.offer(ec2.Offering{})
	s.EC2.SetQuirks(ec2.Quirks{FailPayments: true})
	s.Must(4, s.apply(), "payment-pending")
	s.EC2.Advance(12 * time.Hour)
	s.refuses(s.apply(), "is payment-failed", "payment method")
}
