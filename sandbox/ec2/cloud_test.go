package ec2_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"poolwright.dev/poolwright/sandbox/ec2"
)

func TestSearchFindsSixByStartThatTurnOverAtHalfPastEleven(t *testing.T) {
	c := start(t, ec2.Config{})
	c.AddStock(ec2.Stock{HourlyCents: 1180})
	c.AddStock(ec2.Stock{Zone: "us-east-1b", HourlyCents: 1000})
	input := searchInput(2, 48)
	input.StartDateRange = aws.Time(c.Now().Add(3 * day))
	found := c.search(input)
	if len(found) != 6 || len(c.Calls()) != 3 || !slices.IsSortedFunc(found, func(a, b types.CapacityBlockOffering) int { return a.StartDate.Compare(*b.StartDate) }) {
		t.Fatalf("%d offerings came in %d calls, or out of order", len(found), len(c.Calls()))
	}
	// 2 instances × 48 hours × 11.80
	if first := found[0]; *first.UpfrontFee != "1132.80" || first.EndDate.Format("15:04") != "11:30" || first.StartDate.Before(*input.StartDateRange) {
		t.Errorf("the first costs %s from %s to %s", *first.UpfrontFee, first.StartDate, first.EndDate)
	}
	input.EndDateRange = found[0].EndDate
	if found = c.search(input); len(found) != 2 {
		t.Errorf("%d offerings end on the first day, want one in each zone", len(found))
	}
}

func TestSearchesAreCheckedAndRationed(t *testing.T) {
	c := start(t, ec2.Config{Searches: 1})
	for _, input := range []*sdk.DescribeCapacityBlockOfferingsInput{searchInput(65, 24), searchInput(1, 36), searchInput(1, 15*24), searchInput(1, 189*24)} {
		_, err := c.sdk.DescribeCapacityBlockOfferings(t.Context(), input)
		c.refused(err, "InvalidParameterValue")
	}
	c.search(searchInput(64, 182*24))
	_, err := c.sdk.DescribeCapacityBlockOfferings(t.Context(), searchInput(1, 24))
	c.refused(err, "CapacityBlockDescribeLimitExceeded")
}

func TestBlockPassesThroughItsStatesOnTheClock(t *testing.T) {
	c := start(t, ec2.Config{Lag: time.Minute, Payment: 10 * time.Minute})
	offering := c.AddOffering(ec2.Offering{})
	id, err := c.buy(c.quote())
	c.check(err)
	_, err = c.describe(id)
	c.refused(err, "InvalidCapacityReservationId.NotFound")
	c.Advance(time.Minute)
	c.is(id, "payment-pending", 0, 0)
	c.Advance(9 * time.Minute)
	tags := map[string]string{}
	for _, tag := range c.is(id, "scheduled", 0, 0).Tags {
		tags[*tag.Key] = *tag.Value
	}
	if tags["team"] != "r&d" || tags["aws:ec2capacityreservation:incrementalRequestedQuantity"] != "1" {
		t.Errorf("the tags are %v", tags)
	}
	c.AdvanceTo(offering.Start)
	c.is(id, "active", 1, 1)
	c.AdvanceTo(offering.End)
	c.is(id, "expired", 0, 0)
	c.SetQuirks(ec2.Quirks{ForgetEnded: true})
	_, err = c.describe(id)
	c.refused(err, "InvalidCapacityReservationId.NotFound")
}

func TestUnpaidBlockFailsAfterTwelveHours(t *testing.T) {
	c := start(t, ec2.Config{})
	c.AddOffering(ec2.Offering{})
	c.SetQuirks(ec2.Quirks{FailPayments: true})
	id, err := c.buy(c.quote())
	c.check(err)
	c.Advance(11 * time.Hour)
	c.is(id, "payment-pending", 0, 0)
	c.Advance(time.Hour)
	c.is(id, "payment-failed", 0, 0)
}

func TestOfferingBuysEachTimeUntilAnotherTakesIt(t *testing.T) {
	c := start(t, ec2.Config{})
	offering := c.AddOffering(ec2.Offering{})
	id := c.quote()
	for range 2 {
		_, err := c.buy(id)
		c.check(err)
	}
	c.Take(offering)
	for sent, code := range map[string]string{id: "Expired", "cb-00000000000000000": "NotFound", "block": "Malformed"} {
		_, err := c.buy(sent)
		c.refused(err, "InvalidCapacityBlockOfferingId"+code)
	}
	if len(c.Purchases()) != 2 || len(c.search(searchInput(1, 24))) != 0 {
		t.Errorf("the bill is %v, or the offering is still listed", c.Purchases())
	}
}

func TestFaultsBuyOrNotAsTheySay(t *testing.T) {
	c := start(t, ec2.Config{})
	c.AddOffering(ec2.Offering{})
	id := c.quote()
	for kind, buys := range map[ec2.FaultKind]int{ec2.Fail: 0, ec2.DropRequest: 0, ec2.Throttle: 0, ec2.DropReply: 1, ec2.FailAfter: 1, ec2.CutReply: 1} {
		before := len(c.Purchases())
		c.Inject(ec2.Fault{Kind: kind, Only: ec2.Call.Writes})
		if _, err := c.buy(id); err == nil || len(c.Purchases())-before != buys {
			t.Errorf("fault %d: the error is %v after %d purchases, want an error after %d", kind, err, len(c.Purchases())-before, buys)
		}
	}
}

func TestAccessIsCheckedAndADryRunBuysNothing(t *testing.T) {
	c := start(t, ec2.Config{})
	c.AddOffering(ec2.Offering{})
	input := purchaseInput(c.quote())
	input.DryRun = aws.Bool(true)
	for code, quirks := range map[string]ec2.Quirks{"DryRunOperation": {}, "UnauthorizedOperation": {Denied: []string{"CreateTags"}}, "RequestExpired": {ExpiredCredentials: true}} {
		c.SetQuirks(quirks)
		_, err := c.sdk.PurchaseCapacityBlock(t.Context(), input)
		c.refused(err, code)
	}
	_, err := c.sdk.PurchaseCapacityBlock(t.Context(), input, func(o *sdk.Options) { o.Region = "eu-west-1" })
	c.refused(err, "AuthFailure")
	if len(c.Purchases()) != 0 {
		t.Errorf("the bill is %v", c.Purchases())
	}
}

func TestFilteredListingHasEmptyPages(t *testing.T) {
	c := start(t, ec2.Config{})
	for _, team := range []string{"web", "web", "web", "web", "research"} {
		c.AddReservation(ec2.Reservation{Tags: map[string]string{"team": team}})
	}
	var sizes []int
	input := &sdk.DescribeCapacityReservationsInput{Filters: []types.Filter{{Name: aws.String("tag:team"), Values: []string{"res*"}}}}
	for pages := sdk.NewDescribeCapacityReservationsPaginator(c.sdk, input); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		c.check(err)
		sizes = append(sizes, len(page.CapacityReservations))
	}
	if !slices.Equal(sizes, []int{0, 0, 1}) {
		t.Errorf("the pages hold %v", sizes)
	}
}

func TestExtensionMovesTheEndOnlyOncePaid(t *testing.T) {
	c := start(t, ec2.Config{Payment: time.Hour})
	id := c.AddReservation(ec2.Reservation{Block: true})
	end := *c.is(id, "active", 1, 1).EndDate
	c.check(c.extend(id))
	if c.extend(id) == nil || !c.is(id, "active", 1, 1).EndDate.Equal(end) {
		t.Error("an unpaid extension moved the end, or let another be bought")
	}
	c.Advance(time.Hour)
	if end = end.Add(day); !c.is(id, "active", 1, 1).EndDate.Equal(end) || c.history(id)[0].CapacityBlockExtensionStatus != "payment-succeeded" {
		t.Error("a paid extension does not show")
	}

	// Bought 90 minutes before the end, it has 55 minutes to be paid, and the payment takes 60.
	c.AdvanceTo(end.Add(-90 * time.Minute))
	c.check(c.extend(id))
	c.Advance(56 * time.Minute)
	if !c.is(id, "active", 1, 1).EndDate.Equal(end) || c.history(id)[0].CapacityBlockExtensionStatus != "payment-failed" {
		t.Error("a late payment did not fail")
	}
	if c.extend(id) == nil {
		t.Error("a block was extended in its last hour")
	}
}

func TestInstancesTakeSlotsAndAreReclaimedBeforeTheEnd(t *testing.T) {
	c := start(t, ec2.Config{SlotRelease: 5 * time.Minute})
	begins := c.Now().Add(time.Hour)
	launch := ec2.Launch{InstanceType: "p4d.24xlarge", Subnet: c.Subnet("us-east-1a"), CapacityBlock: true}
	launch.ReservationID = c.AddReservation(ec2.Reservation{Block: true, Start: begins})
	try := func(l ec2.Launch, code string) string {
		t.Helper()
		id, err := c.Launch(l)
		c.refused(err, code)
		return id
	}
	try(launch, "InvalidCapacityReservationState.PendingActivation")
	c.AdvanceTo(begins)
	unmarked, elsewhere := launch, launch
	unmarked.CapacityBlock, elsewhere.Subnet = false, c.Subnet("us-east-1b")
	try(unmarked, "InvalidParameterValue")
	try(elsewhere, "InvalidParameterValue")
	c.Terminate(try(launch, ""))
	try(launch, "ReservationCapacityExceeded")
	c.is(launch.ReservationID, "active", 1, 0)
	c.Advance(5 * time.Minute)
	second := try(launch, "")

	c.AdvanceTo(begins.Add(day - 31*time.Minute))
	wasRunning := c.Running(second)
	c.Advance(time.Minute)
	if !wasRunning || c.Running(second) || !slices.Equal(c.Reclaimed(), []string{second}) {
		t.Errorf("AWS reclaimed %v, want %s half an hour before the end", c.Reclaimed(), second)
	}
}
