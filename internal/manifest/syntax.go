package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/schedule"
)

// asInPool gives the settings of a Rollout's policy the paths that they have in a Pool.
var asInPool = strings.NewReplacer("spec.policy.", "spec.rollout.", "spec.overrides[].", "spec.rollout.")

// checkSyntax holds the rules that a CRD cannot state, because they need a parser.
func (r *Reader) checkSyntax(f field, text string) error {
	for _, extension := range r.Extensions {
		if check := extension.Values[f.pattern]; check != nil {
			return check(text)
		}
	}
	switch asInPool.Replace(f.pattern) {
	case "metadata.name":
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			return fmt.Errorf("%s is not a valid name; use lower-case letters, digits, '-' and '.', and put the provider's own spelling in spec.poolName", Quote(text))
		}
	case "spec.taints[].key", "spec.rollout.oneAtATime", "spec.rollout.budgets[].each":
		return CheckLabelKey(text)
	case "spec.labels[]", "metadata.labels[]", "spec.taints[].value":
		if len(validation.IsValidLabelValue(text)) > 0 {
			return fmt.Errorf("%s is not a valid value; use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end", Quote(text))
		}
	case "spec.rollout.exceptions[].selector", "spec.selector":
		// A template whose variable is unset leaves this, and it would select everything.
		if text != "" && strings.TrimSpace(text) == "" {
			return errors.New("it is blank; write it like app=web, or leave it out")
		}
	case "spec.ready.allocatable[]":
		return checkQuantity(text)
	case "spec.update.run", "spec.update.exec", "spec.update.when", "spec.update.prepare", "spec.update.undo":
		if strings.TrimSpace(text) == "" {
			return errors.New("it is blank; give a command, or leave it out")
		}
	case "spec.schedule.cron":
		_, err := schedule.Parse(v1alpha1.Schedule{Cron: text})
		return err
	case "spec.rollout.gates[].alerts.url", "spec.rollout.gates[].query.url":
		return checkServer(text)
	case "spec.rollout.windows[].timeZone", "spec.schedule.timeZone":
		// Local would open a window at different times for different runners.
		if _, err := time.LoadLocation(text); err != nil || text == "Local" {
			return fmt.Errorf("%s is not a known time zone; use an IANA name such as Europe/Berlin or UTC", Quote(text))
		}
	}
	switch {
	case strings.HasSuffix(f.pattern, ".urlFrom"), strings.HasSuffix(f.pattern, ".tokenFrom"), strings.HasSuffix(f.pattern, ".caFrom"):
		return checkVariable(text)
	case strings.HasSuffix(f.pattern, ".selector"):
		return CheckSelector(text)
	case strings.HasSuffix(f.pattern, ".namespace") && len(validation.IsDNS1123Label(text)) > 0:
		return fmt.Errorf("%s is not a valid namespace; use up to 63 lower-case letters, digits and '-'", Quote(text))
	}
	return nil
}

// checkKey checks one key of the free-form mapping f.
func (r *Reader) checkKey(f field, key string) error {
	for _, extension := range r.Extensions {
		if check := extension.Keys[f.pattern]; check != nil {
			return check(key)
		}
	}
	switch f.pattern {
	case "spec.labels", "metadata.labels", "spec.ready.allocatable":
		return CheckLabelKey(key)
	case "data":
		if len(validation.IsConfigMapKey(key)) > 0 {
			return fmt.Errorf("%s is not a valid key; use letters, digits, '-', '_' and '.'", Quote(key))
		}
	}
	return nil
}

// CheckSelector returns the cause and the remedy if text is not a label selector.
func CheckSelector(text string) error {
	if _, err := labels.Parse(text); err != nil {
		return fmt.Errorf("%s is not a label selector; write it like app=web, tier!=db or zone in (a,b), with commas between terms", Quote(text))
	}
	return nil
}

// CheckLabelKey returns the cause and the remedy if key is not a label key.
func CheckLabelKey(key string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%s is not a valid key; use up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/", Quote(key))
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
	return fmt.Errorf("%s is not an amount; write it like 1, 500m or 16Gi", Quote(text))
}
