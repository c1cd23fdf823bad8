package hypershift_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

// A Terraform module's launch lacked its market type, and dstack met an ordinary reservation that
// lacked a documented field, as the stand-in's do their type.
func TestMarketTypeFollowsFromTheReservation(t *testing.T) {
	w := start(t)
	spec, ordinary := w.heldSpec(1, ec2.Reservation{})
	w.Must(0, w.on("apply --yes", spec), "is active")
	w.wantField("spec.platform.aws.placement", fmt.Sprintf("{capacityReservation: {id: %s, marketType: OnDemand}}", ordinary.ID))

	// The newer field overrules the older, so it has to change too.
	w.edit("spec: {management: {replace: {strategy: OnDelete, rollingUpdate: null}}, platform: {aws: {placement: {marketType: OnDemand}}}}")
	spec, block := w.heldSpec(1, ec2.Reservation{Block: true})
	w.Must(0, w.on("apply --yes", spec), "for hypershift.capacityReservation and marketType, drains and replaces")
	w.wantField("spec.platform.aws.placement", fmt.Sprintf("{marketType: CapacityBlocks, capacityReservation: {id: %s, marketType: CapacityBlocks}}", block.ID))
	w.wantField("spec.management.replace", "{strategy: OnDelete}")
	w.wantMachines(1, on(block.ID))
	w.Must(0, w.on("plan --detailed-exitcode", w.Spec(1)), "the pool stays on Capacity Block "+block.ID)
	if refusals := w.Cluster.Refusals(); len(refusals) > 0 {
		t.Errorf("EC2 refused to launch: %v", refusals)
	}
}

// With eksctl, a reservation's id went unchecked.
func TestReservationThatDoesNotFitIsOneError(t *testing.T) {
	w := start(t)
	tomorrow := w.EC2.Now().Add(24 * time.Hour)
	for complaint, held := range map[string]ec2.Reservation{
		"is in zone us-east-1b":    {Count: 2, Zone: w.EC2.Zones()[1]},
		"holds p5.48xlarge":        {Count: 2, InstanceType: "p5.48xlarge"},
		"holds 1 instance":         {Count: 1, Block: true, Start: tomorrow},
		"is cancelled":             {Count: 2, State: "cancelled"},
		"its drain is due already": {Count: 2, Block: true, Start: tomorrow.Add(-48 * time.Hour), End: w.EC2.Now().Add(45 * time.Minute)},
	} {
		spec, _ := w.heldSpec(2, held)
		w.refuses(w.on("apply --yes", spec), complaint)
	}
	spec, _ := w.heldSpec(2, ec2.Reservation{Count: 2, Block: true, Start: tomorrow})
	w.Must(0, w.on("plan", spec), "is scheduled")
	spec.HyperShift.CapacityReservation.ID = "cr-0123456789abcdef0"
	w.refuses(w.on("apply --yes", spec), "no such reservation")
	w.wantUntouched()
}

func TestPlanWarnsOfSlotsThatOthersHold(t *testing.T) {
	w := start(t)
	spec, held := w.heldSpec(2, ec2.Reservation{Count: 2})
	_, err := w.EC2.Launch(ec2.Launch{InstanceType: gpuType, Subnet: w.Cluster.Subnet(), ReservationID: held.ID})
	w.Check(err)
	w.Must(0, w.on("plan", spec), "has 1 of its slots free, and the pool needs 2 more")
}

func TestLackOfAccessIsOneErrorBeforeAnyPurchase(t *testing.T) {
	w := start(t)
	w.EC2.AddOffering(ec2.Offering{})
	buy := w.on("apply --yes --buy", w.blockSpec(1))
	for complaint, quirks := range map[string]ec2.Quirks{
		"credentials have expired":  {ExpiredCredentials: true},
		"ec2:DescribeSubnets":       {Denied: []string{"DescribeSubnets"}},
		"ec2:PurchaseCapacityBlock": {Denied: []string{"PurchaseCapacityBlock"}},
	} {
		w.EC2.SetQuirks(quirks)
		w.refuses(buy, complaint)
	}
	w.wantUntouched()

	w.EC2.SetQuirks(ec2.Quirks{})
	var err error
	w.Kubeconfig, err = w.Management.KubeconfigFor(t.Context(), "reader",
		rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create", "update"}})
	w.Check(err)
	w.Must(0, w.on("plan", w.blockSpec(1)), "has not checked this one")
	w.refuses(buy, "nothing was bought", `cannot create resource "nodepools"`)
	w.wantUntouched()
}

func TestOldHostedClusterIsOneErrorBeforeAnyPurchase(t *testing.T) {
	w := start(t, rig.HyperShiftConfig{Version: "4.18.9"})
	w.EC2.AddOffering(ec2.Offering{})
	w.refuses(w.on("apply --yes --buy", w.blockSpec(1)), "is at OpenShift 4.18.9", "needs 4.19")
	w.wantUntouched()
}

func TestSchemaThatWouldDropTheReservationIsOneErrorBeforeAnyPurchase(t *testing.T) {
	if rig.Upstream() == "" {
		t.Skip("POOLWRIGHT_UPSTREAM is not set, so there is no vendor's schema of 4.19")
	}
	w := start(t, rig.HyperShiftConfig{OldSchema: true, Version: "4.19.3"})
	w.EC2.AddOffering(ec2.Offering{})
	w.refuses(w.on("apply --yes --buy", w.blockSpec(1)), "schema has no capacityReservation")
	w.wantUntouched()
}

func TestDocumentedRightsSuffice(t *testing.T) {
	w := start(t)
	offering := w.EC2.AddOffering(ec2.Offering{Count: 2})
	var err error
	w.Kubeconfig, err = w.Management.KubeconfigFor(t.Context(), "documented", documentedRules(t)...)
	w.Check(err)
	spec := w.blockSpec(2)
	w.Must(4, w.on("apply --yes --buy", spec))
	w.EC2.AdvanceTo(offering.Start)
	w.Must(0, w.on("apply --yes", spec))
	w.Must(0, w.on("scale --yes --size 1", spec))
	w.Must(0, w.on("roll --yes --include-current", spec))
	w.Must(0, w.on("delete --yes", spec))
}

// documentedRules reads the role out of the manual.
func documentedRules(t *testing.T) []rbacv1.PolicyRule {
	manual, err := os.ReadFile("../../docs/hypershift.md")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(manual), "kind: ClusterRole\n")
	text, _, _ = strings.Cut(text, "```")
	var role rbacv1.ClusterRole
	if err := yaml.UnmarshalStrict([]byte(text), &role); err != nil || len(role.Rules) == 0 {
		t.Fatalf("the manual has no role: %v", err)
	}
	return role.Rules
}
