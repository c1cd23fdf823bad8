package ec2_test

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/ec2"
)

// model is the part of botocore's service model that the tests read.
type model struct {
	Metadata   struct{ APIVersion, XMLNamespace string }
	Operations map[string]struct{ Input, Output member }
	Shapes     map[string]shape
}

type member struct{ Shape, LocationName string }

type shape struct {
	Type           string
	Members        map[string]member
	Member         member
	Required, Enum []string
	Min, Max       int
}

func loadModel(t *testing.T) (m model) {
	t.Helper()
	upstream := os.Getenv("POOLWRIGHT_UPSTREAM")
	if upstream == "" {
		t.Skip("POOLWRIGHT_UPSTREAM does not name a folder with AWS's API model")
	}
	data, err := os.ReadFile(filepath.Join(upstream, "aws", "ec2-capacity-blocks.json"))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// post sends a form as the model says, with no SDK, and returns the reply and its error code.
func (c *customer) post(m model, action string, form url.Values) (reply element, code string) {
	c.t.Helper()
	form = maps.Clone(form)
	form.Set("Action", action)
	form.Set("Version", m.Metadata.APIVersion)
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.Endpoint(), strings.NewReader(form.Encode()))
	c.check(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+c.Getenv("AWS_ACCESS_KEY_ID")+"/20270101/us-east-1/ec2/aws4_request")
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	c.check(xml.NewDecoder(response.Body).Decode(&reply))
	if response.StatusCode != http.StatusOK {
		code = reply.Children[0].Children[0].Children[0].Text
	}
	return reply, code
}

// validForms returns a request that succeeds for each action, with something to list for each listing.
func (c *customer) validForms(m model) map[string]url.Values {
	c.AddOffering(ec2.Offering{})
	c.AddReservation(ec2.Reservation{Tags: map[string]string{"team": "web"}})
	block := c.AddReservation(ec2.Reservation{Block: true})
	c.check(c.extend(block))
	extension := url.Values{"CapacityReservationId": {block}, "CapacityBlockExtensionDurationHours": {"24"}}
	offers, _ := c.post(m, "DescribeCapacityBlockExtensionOfferings", extension)
	return map[string]url.Values{
		"DescribeSubnets":                         {},
		"DescribeCapacityBlockOfferings":          {"InstanceType": {"p4d.24xlarge"}, "InstanceCount": {"1"}, "CapacityDurationHours": {"24"}},
		"PurchaseCapacityBlock":                   {"CapacityBlockOfferingId": {c.quote()}, "InstancePlatform": {"Linux/UNIX"}},
		"DescribeCapacityReservations":            {},
		"DescribeCapacityBlockExtensionOfferings": extension,
		"PurchaseCapacityBlockExtension":          {"CapacityReservationId": {block}, "CapacityBlockExtensionOfferingId": {offers.Children[1].Children[0].Children[0].Text}},
		"DescribeCapacityBlockExtensionHistory":   {},
	}
}

// conform checks an element against a shape, and returns how many values it checked.
func (m model) conform(t *testing.T, path string, e element, shapeName string) (values int) {
	s := m.Shapes[shapeName]
	var err error
	switch s.Type {
	case "structure", "list":
		members := append(slices.Collect(maps.Values(s.Members)), s.Member)
		for _, child := range e.Children {
			at := slices.IndexFunc(members, func(m member) bool { return m.LocationName == child.XMLName.Local })
			if at < 0 {
				t.Errorf("%s has %s, which %s lacks", path, child.XMLName.Local, shapeName)
				continue
			}
			values += m.conform(t, path+"/"+child.XMLName.Local, child, members[at].Shape)
		}
		return values
	case "integer":
		_, err = strconv.Atoi(e.Text)
	case "boolean":
		_, err = strconv.ParseBool(e.Text)
	case "timestamp":
		_, err = time.Parse(time.RFC3339, e.Text)
	}
	if err != nil || len(e.Children) > 0 || s.Enum != nil && !slices.Contains(s.Enum, e.Text) {
		t.Errorf("%s is %q, which is no %s", path, e.Text, shapeName)
	}
	return 1
}

func TestRepliesHaveTheShapesOfAWSsModel(t *testing.T) {
	m := loadModel(t)
	c := start(t, ec2.Config{})
	for action, form := range c.validForms(m) {
		reply, code := c.post(m, action, form)
		if code != "" || reply.XMLName != (xml.Name{Space: m.Metadata.XMLNamespace + "/", Local: action + "Response"}) || reply.Children[0].XMLName.Local != "requestId" {
			t.Fatalf("%s was answered with %v %s", action, reply.XMLName, code)
		}
		reply.Children = reply.Children[1:]
		if values := m.conform(t, action, reply, m.Operations[action].Output.Shape); values < 7 {
			t.Errorf("the reply to %s has only %d values", action, values)
		}
	}
}

func TestRequestsAreHeldToAWSsModel(t *testing.T) {
	m := loadModel(t)
	c := start(t, ec2.Config{})
	for action, valid := range c.validForms(m) {
		expect := func(want, name string, values ...string) {
			t.Helper()
			form := maps.Clone(valid)
			form["DryRun"], form[name] = []string{"true"}, values
			if _, code := c.post(m, action, form); code != want {
				t.Errorf("%s with %s=%v was answered with %q, want %s", action, name, values, code, want)
			}
		}
		input := m.Shapes[m.Operations[action].Input.Shape]
		expect("UnknownParameter", "ClientToken", "once")
		for _, name := range input.Required {
			expect("MissingParameter", name)
		}
		if limit, paged := input.Members["MaxResults"]; paged {
			bounds := m.Shapes[limit.Shape]
			expect("InvalidParameterValue", "MaxResults", strconv.Itoa(bounds.Min-1))
			expect("DryRunOperation", "MaxResults", strconv.Itoa(bounds.Min))
			expect("DryRunOperation", "MaxResults", strconv.Itoa(bounds.Max))
			expect("InvalidParameterValue", "MaxResults", strconv.Itoa(bounds.Max+1))
		}
		for name, parameter := range input.Members {
			switch s := m.Shapes[parameter.Shape]; {
			case s.Type == "timestamp":
				expect("DryRunOperation", name, "2027-01-01T00:00:00Z")
			case s.Type == "list" && m.Shapes[s.Member.Shape].Type == "string":
				expect("DryRunOperation", parameter.LocationName+".1", "id")
			case s.Enum != nil:
				expect("DryRunOperation", name, s.Enum[len(s.Enum)-1])
				expect("InvalidParameterValue", name, "other")
			}
		}
	}
}
