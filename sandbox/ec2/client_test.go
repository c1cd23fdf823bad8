package ec2_test

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"poolwright.dev/poolwright/sandbox/ec2"
)

const day = 24 * time.Hour

// customer is AWS's own SDK in front of a stand-in, with no retries.
type customer struct {
	*ec2.Cloud
	t   *testing.T
	sdk *sdk.Client
}

func start(t *testing.T, config ec2.Config) *customer {
	t.Parallel()
	cloud := ec2.Start(config)
	t.Cleanup(cloud.Close)
	return &customer{cloud, t, sdk.New(sdk.Options{
		Region: cloud.Region(), BaseEndpoint: aws.String(cloud.Endpoint()), Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(cloud.Getenv("AWS_ACCESS_KEY_ID"), cloud.Getenv("AWS_SECRET_ACCESS_KEY"), ""),
	})}
}

func (c *customer) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	if refusal, ok := errors.AsType[*ec2.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func (c *customer) refused(err error, code string) {
	c.t.Helper()
	if codeOf(err) != code {
		c.t.Errorf("got %v, want %s", err, code)
	}
}

func searchInput(count, hours int32) *sdk.DescribeCapacityBlockOfferingsInput {
	return &sdk.DescribeCapacityBlockOfferingsInput{InstanceType: aws.String("p4d.24xlarge"), InstanceCount: &count, CapacityDurationHours: &hours}
}

func (c *customer) search(input *sdk.DescribeCapacityBlockOfferingsInput) (all []types.CapacityBlockOffering) {
	c.t.Helper()
	for pages := sdk.NewDescribeCapacityBlockOfferingsPaginator(c.sdk, input); pages.HasMorePages(); {
		page, err := pages.NextPage(c.t.Context())
		c.check(err)
		all = append(all, page.CapacityBlockOfferings...)
	}
	return all
}

// quote returns the id of the first offering of one instance for a day.
func (c *customer) quote() string {
	c.t.Helper()
	return *c.search(searchInput(1, 24))[0].CapacityBlockOfferingId
}

func purchaseInput(offeringID string) *sdk.PurchaseCapacityBlockInput {
	return &sdk.PurchaseCapacityBlockInput{
		CapacityBlockOfferingId: &offeringID, InstancePlatform: types.CapacityReservationInstancePlatformLinuxUnix,
		TagSpecifications: []types.TagSpecification{{
			ResourceType: types.ResourceTypeCapacityReservation, Tags: []types.Tag{{Key: aws.String("team"), Value: aws.String("r&d")}},
		}},
	}
}

func (c *customer) buy(offeringID string) (string, error) {
	reply, err := c.sdk.PurchaseCapacityBlock(c.t.Context(), purchaseInput(offeringID))
	if err != nil {
		return "", err
	}
	return *reply.CapacityReservation.CapacityReservationId, nil
}

func (c *customer) describe(id string) (types.CapacityReservation, error) {
	reply, err := c.sdk.DescribeCapacityReservations(c.t.Context(), &sdk.DescribeCapacityReservationsInput{CapacityReservationIds: []string{id}})
	if err != nil {
		return types.CapacityReservation{}, err
	}
	return reply.CapacityReservations[0], nil
}

// is fails the test unless a reservation reads with a state and counts.
func (c *customer) is(id string, state types.CapacityReservationState, total, available int32) types.CapacityReservation {
	c.t.Helper()
	r, err := c.describe(id)
	c.check(err)
	if r.State != state || *r.TotalInstanceCount != total || *r.AvailableInstanceCount != available {
		c.t.Errorf("it is %s with %d of %d free, want %s with %d of %d", r.State, *r.AvailableInstanceCount, *r.TotalInstanceCount, state, available, total)
	}
	return r
}

// extend buys a day more.
func (c *customer) extend(id string) error {
	offers, err := c.sdk.DescribeCapacityBlockExtensionOfferings(c.t.Context(),
		&sdk.DescribeCapacityBlockExtensionOfferingsInput{CapacityReservationId: &id, CapacityBlockExtensionDurationHours: aws.Int32(24)})
	if err != nil {
		return err
	}
	_, err = c.sdk.PurchaseCapacityBlockExtension(c.t.Context(),
		&sdk.PurchaseCapacityBlockExtensionInput{CapacityReservationId: &id, CapacityBlockExtensionOfferingId: offers.CapacityBlockExtensionOfferings[0].CapacityBlockExtensionOfferingId})
	return err
}

func (c *customer) history(id string) []types.CapacityBlockExtension {
	c.t.Helper()
	reply, err := c.sdk.DescribeCapacityBlockExtensionHistory(c.t.Context(), &sdk.DescribeCapacityBlockExtensionHistoryInput{CapacityReservationIds: []string{id}})
	c.check(err)
	return reply.CapacityBlockExtensions
}
