package ec2

import (
	"bytes"
	"encoding/xml"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
)

const xmlNamespace = "http://ec2.amazonaws.com/doc/" + apiVersion + "/"

// reply is one of the structs below whose names end in Reply.
type reply interface{ identify() }

type envelope struct {
	RequestID string `xml:"requestId"`
}

func (e *envelope) identify() { e.RequestID = string(uuid.NewUUID()) }

func encode(action string, answer reply) []byte {
	answer.identify()
	return document(xml.Name{Space: xmlNamespace, Local: action + "Response"}, answer)
}

func encodeError(e *Error) []byte {
	return document(xml.Name{Local: "Response"}, struct {
		Error     *Error `xml:"Errors>Error"`
		RequestID string
	}{e, string(uuid.NewUUID())})
}

func document(root xml.Name, content any) []byte {
	text := bytes.NewBufferString(xml.Header)
	if err := xml.NewEncoder(text).EncodeElement(content, xml.StartElement{Name: root}); err != nil {
		panic(err) // only a mistake in this file's struct tags
	}
	return text.Bytes()
}

// stamp writes a time as EC2 does, and nothing for the zero time.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func tagsXML(tags map[string]string) (list []tagXML) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tagXML{key, tags[key]})
	}
	return list
}

type subnetsReply struct {
	envelope
	Subnets []subnetXML `xml:"subnetSet>item"`
	Next    string      `xml:"nextToken,omitempty"`
}

type subnetXML struct {
	ID     string   `xml:"subnetId"`
	State  string   `xml:"state"`
	VPC    string   `xml:"vpcId"`
	Owner  string   `xml:"ownerId"`
	CIDR   string   `xml:"cidrBlock"`
	Zone   string   `xml:"availabilityZone"`
	ZoneID string   `xml:"availabilityZoneId"`
	Tags   []tagXML `xml:"tagSet>item"`
}

type offeringsReply struct {
	envelope
	Offerings []offeringXML `xml:"capacityBlockOfferingSet>item"`
	Next      string        `xml:"nextToken,omitempty"`
}

type offeringXML struct {
	ID string `xml:"capacityBlockOfferingId"`
	segmentXML
	Tenancy  string       `xml:"tenancy"`
	Segments *segmentsXML `xml:"capacityBlockOfferingSegmentSet"`
}

type segmentsXML struct {
	Items []segmentXML `xml:"item"`
}

type segmentXML struct {
	InstanceType string `xml:"instanceType"`
	Zone         string `xml:"availabilityZone"`
	Count        int    `xml:"instanceCount"`
	Start        string `xml:"startDate"`
	End          string `xml:"endDate"`
	Hours        int    `xml:"capacityBlockDurationHours"`
	Minutes      int    `xml:"capacityBlockDurationMinutes"`
	Fee          string `xml:"upfrontFee"`
	Currency     string `xml:"currencyCode"`
}

type purchaseReply struct {
	envelope
	Reservation reservationXML `xml:"capacityReservation"`
}

type reservationsReply struct {
	envelope
	Reservations []reservationXML `xml:"capacityReservationSet>item"`
	Next         string           `xml:"nextToken,omitempty"`
}

type reservationXML struct {
	ID           string   `xml:"capacityReservationId"`
	Owner        string   `xml:"ownerId"`
	ARN          string   `xml:"capacityReservationArn"`
	InstanceType string   `xml:"instanceType"`
	Platform     string   `xml:"instancePlatform"`
	Zone         string   `xml:"availabilityZone"`
	ZoneID       string   `xml:"availabilityZoneId"`
	Tenancy      string   `xml:"tenancy"`
	Total        int      `xml:"totalInstanceCount"`
	Available    int      `xml:"availableInstanceCount"`
	State        string   `xml:"state"`
	Start        string   `xml:"startDate"`
	End          string   `xml:"endDate,omitempty"`
	EndType      string   `xml:"endDateType"`
	Match        string   `xml:"instanceMatchCriteria"`
	Created      string   `xml:"createDate"`
	Tags         []tagXML `xml:"tagSet>item"`
	Type         string   `xml:"reservationType,omitempty"`
}

type extensionOfferingsReply struct {
	envelope
	Offerings []extensionOfferingXML `xml:"capacityBlockExtensionOfferingSet>item"`
	Next      string                 `xml:"nextToken,omitempty"`
}

type extensionTermsXML struct {
	OfferingID   string `xml:"capacityBlockExtensionOfferingId"`
	InstanceType string `xml:"instanceType"`
	Count        int    `xml:"instanceCount"`
	Zone         string `xml:"availabilityZone"`
	ZoneID       string `xml:"availabilityZoneId"`
	Start        string `xml:"capacityBlockExtensionStartDate"`
	End          string `xml:"capacityBlockExtensionEndDate"`
	Hours        int    `xml:"capacityBlockExtensionDurationHours"`
	Fee          string `xml:"upfrontFee"`
	Currency     string `xml:"currencyCode"`
}

type extensionOfferingXML struct {
	extensionTermsXML
	BlockStart string `xml:"startDate"`
	Tenancy    string `xml:"tenancy"`
}

type extensionsReply struct {
	envelope
	Extensions []extensionXML `xml:"capacityBlockExtensionSet>item"`
	Next       string         `xml:"nextToken,omitempty"`
}

type extensionXML struct {
	ReservationID string `xml:"capacityReservationId"`
	extensionTermsXML
	Status    string `xml:"capacityBlockExtensionStatus"`
	Purchased string `xml:"capacityBlockExtensionPurchaseDate"`
}
