package manifest

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// checkSyntax holds the rules that a CRD cannot state, because they need a parser.
func checkSyntax(f field, text string) error {
	switch f.pattern {
	case "metadata.name":
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			return fmt.Errorf("%s is not a valid name; use lower-case letters, digits, '-' and '.', and put the provider's own spelling in spec.poolName", quote(text))
		}
	case "spec.taints[].key", "spec.rollout.oneAtATime", "spec.rollout.budgets[].each":
		return checkLabelKey(text)
	case "spec.labels[]", "metadata.labels[]", "spec.taints[].value":
		if len(validation.IsValidLabelValue(text)) > 0 {
			return fmt.Errorf("%s is not a valid value; use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end", quote(text))
		}
	case "spec.ionos.lans[].routes[].network":
		if _, err := netip.ParsePrefix(text); err != nil {
			return fmt.Errorf("%s is not a network; write it like 192.0.2.0/24", quote(text))
		}
	case "spec.ionos.lans[].routes[].gatewayIp", "spec.ionos.publicIps.ips[]":
		if _, err := netip.ParseAddr(text); err != nil {
			return fmt.Errorf("%s is not an IP address; write it like 198.51.100.1", quote(text))
		}
	case "spec.rollout.exceptions[].selector":
		// A template whose variable is unset leaves this, and it would select every pod.
		if text != "" && strings.TrimSpace(text) == "" {
			return errors.New("it is blank; write it like app=web, or leave it out")
		}
	case "spec.ready.allocatable[]":
		return checkQuantity(text)
	case "spec.rollout.windows[].timeZone":
		// Local would open a window at different times for different runners.
		if _, err := time.LoadLocation(text); err != nil || text == "Local" {
			return fmt.Errorf("%s is not a known time zone; use an IANA name such as Europe/Berlin or UTC", quote(text))
		}
	}
	switch {
	case strings.HasSuffix(f.pattern, ".selector"):
		return CheckSelector(text)
	case strings.HasSuffix(f.pattern, ".namespace") && len(validation.IsDNS1123Label(text)) > 0:
		return fmt.Errorf("%s is not a valid namespace; use up to 63 lower-case letters, digits and '-'", quote(text))
	}
	return nil
}

var instanceTagKey = regexp.MustCompile(`^[0-9A-Za-z_.:/=+@-]{1,128}$`)

// checkKey checks one key of the free-form mapping f.
func checkKey(f field, key string) error {
	switch f.pattern {
	case "spec.labels", "metadata.labels", "spec.ready.allocatable", "spec.ionos.annotations":
		return checkLabelKey(key)
	case "spec.hypershift.tags":
		if !instanceTagKey.MatchString(key) {
			return fmt.Errorf("%s is not a key that HyperShift takes; use up to 128 letters, digits and _ . : / = + - @", quote(key))
		}
	case "data":
		if len(validation.IsConfigMapKey(key)) > 0 {
			return fmt.Errorf("%s is not a valid key; use letters, digits, '-', '_' and '.'", quote(key))
		}
	}
	return nil
}

// CheckSelector returns the cause and the remedy if text is not a label selector.
func CheckSelector(text string) error {
	if _, err := labels.Parse(text); err != nil {
		return fmt.Errorf("%s is not a label selector; write it like app=web, tier!=db or zone in (a,b), with commas between terms", quote(text))
	}
	return nil
}

func checkLabelKey(key string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%s is not a valid key; use up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/", quote(key))
	}
	return nil
}

// Parsing a quantity takes time in proportion to its exponent, not to its length.
var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

func checkQuantity(text string) error {
	const longest = 32
	if len(text) <= longest && !hugeExponent.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 {
			return nil
		}
	}
	return fmt.Errorf("%s is not an amount; write it like 1, 500m or 16Gi", quote(text))
}
