package ec2

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const apiVersion = "2016-11-15"

// An action reads its parameters, and returns the work to do once they have all been checked.
type action func(*Cloud, *request) work

type work func() (reply, *Error)

var actions = map[string]action{
	"DescribeSubnets":                         (*Cloud).describeSubnets,
	"DescribeCapacityBlockOfferings":          (*Cloud).describeOfferings,
	"PurchaseCapacityBlock":                   (*Cloud).purchaseBlock,
	"DescribeCapacityReservations":            (*Cloud).describeReservations,
	"DescribeCapacityBlockExtensionOfferings": (*Cloud).describeExtensionOfferings,
	"PurchaseCapacityBlockExtension":          (*Cloud).purchaseExtension,
	"DescribeCapacityBlockExtensionHistory":   (*Cloud).describeExtensionHistory,
}

// serve checks the caller, the parameters and the permissions, in that order, and then acts.
func (c *Cloud) serve(call Call, authorization string) (reply, *Error) {
	if refused := c.authenticate(authorization); refused != nil {
		return nil, refused
	}
	r := newRequest(call.Form)
	parse, known := actions[r.text("Action")]
	if !known || r.text("Version") != apiVersion {
		return nil, refusal("InvalidAction", "The action %s is not valid for this web service.", call.Action)
	}
	dryRun, do := r.text("DryRun") == "true", parse(c, r)
	if refused := r.finish(); refused != nil {
		return nil, refused
	}
	needed := []string{call.Action}
	if call.Form.Has("TagSpecification.1.Tag.1.Key") {
		needed = append(needed, "CreateTags")
	}
	for _, permission := range needed {
		if slices.Contains(c.quirks.Denied, permission) {
			return nil, unauthorized(permission)
		}
	}
	if dryRun {
		return nil, &Error{"DryRunOperation", "Request would have succeeded, but DryRun flag is set.", http.StatusPreconditionFailed}
	}
	return do()
}

// authenticate checks the key's id and the scope of the signature, and not the signature itself.
func (c *Cloud) authenticate(authorization string) *Error {
	_, scope, _ := strings.Cut(authorization, "Credential=")
	parts := strings.Split(scope, "/")
	switch {
	case len(parts) < 5 || parts[0] != c.keyID || parts[2] != c.Region() || parts[3] != "ec2":
		return &Error{"AuthFailure", "AWS was not able to validate the provided access credentials", http.StatusUnauthorized}
	case c.quirks.ExpiredCredentials:
		return refusal("RequestExpired", "Request has expired.")
	}
	return nil
}

func unauthorized(permission string) *Error {
	return &Error{"UnauthorizedOperation", fmt.Sprintf("You are not authorized to perform this operation. "+
		"User: arn:aws:iam::%[1]s:user/sandbox is not authorized to perform: ec2:%[2]s because no identity-based policy allows the ec2:%[2]s action. "+
		"Encoded authorization failure message: %[3]s", accountID, permission, strings.Repeat("c2FuZGJveA", 40)), http.StatusForbidden}
}
