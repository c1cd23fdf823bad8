package budget

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/view"
)

// Where IBM's update ConfigMap lives.
const (
	UpdateConfigNamespace = view.UpdateConfigNamespace
	UpdateConfigName      = view.UpdateConfigName
)

const (
	timeoutKey          = "drain_timeout_seconds"
	defaultCheck        = "defaultcheck"
	maxNamedChecks      = 15
	maxDrainSeconds     = 180
	defaultDrainTimeout = 30 * time.Second
)

// UpdateConfig is what IBM's update ConfigMap says.
type UpdateConfig struct {
	Rules        []Rule
	DrainTimeout time.Duration
	// Problems lists the malformed entries; the others still hold.
	Problems []Problem
}

// Problem is one malformed entry.
type Problem struct {
	Key     string
	Message string
}

// check is an entry as it is written.
type check struct {
	MaxUnavailablePercentage *int
	NodeSelectorKey          string
	NodeSelectorValue        *string
}

// ParseUpdateConfig reads the data of the ConfigMap.
func ParseUpdateConfig(data map[string]string) UpdateConfig {
	config := UpdateConfig{DrainTimeout: defaultDrainTimeout}
	var defaults []Rule
	named := 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key == timeoutKey {
			config.readTimeout(data[key])
			continue
		}
		isDefault := strings.TrimSuffix(key, ".json") == defaultCheck
		if !isDefault {
			named++
		}
		rule, err := parseCheck(key, data[key], isDefault)
		switch {
		case err != nil:
			config.Problems = append(config.Problems, Problem{key, err.Error()})
		case isDefault:
			defaults = append(defaults, rule)
		default:
			config.Rules = append(config.Rules, rule)
		}
	}
	if len(defaults) == 0 {
		defaults = []Rule{{Name: defaultCheck + ".json", Limit: Default(), Covers: UncheckedNodes}}
	}
	config.Rules = append(config.Rules, defaults...)
	if len(config.Problems) > 0 {
		config.Rules = append(config.Rules, Rule{Name: "cluster (malformed " + UpdateConfigName + ")", Limit: Default()})
	}
	if named > maxNamedChecks {
		config.Rules = append(config.Rules, Rule{Name: fmt.Sprintf("cluster (over %d checks)", maxNamedChecks), Limit: Limit{Amount: 1}})
	}
	return config
}

func (c *UpdateConfig) readTimeout(text string) {
	seconds, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || seconds < 1 || seconds > maxDrainSeconds {
		c.Problems = append(c.Problems, Problem{timeoutKey, fmt.Sprintf("%q is no number of seconds from 1 to %d; use one, such as 120", text, maxDrainSeconds)})
		return
	}
	c.DrainTimeout = time.Duration(seconds) * time.Second
}

func parseCheck(key, text string, isDefault bool) (Rule, error) {
	var c check
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
			return Rule{}, fmt.Errorf("%s cannot be a %s; give the percentage as a whole number, and the key and value as strings", mistyped.Field, mistyped.Value)
		}
		return Rule{}, errors.New(`not a JSON object; write {"MaxUnavailablePercentage": 20, "NodeSelectorKey": "KEY", "NodeSelectorValue": "VALUE"}`)
	}
	percent := c.MaxUnavailablePercentage
	if percent == nil || *percent < 0 || *percent > 100 {
		return Rule{}, errors.New("MaxUnavailablePercentage is missing or out of range; use a whole number from 0 to 100")
	}
	rule := Rule{Name: key, Limit: Limit{Amount: *percent, Percent: true}}
	if isDefault {
		rule.Covers = UncheckedNodes
		return rule, nil
	}
	if c.NodeSelectorKey == "" || c.NodeSelectorValue == nil {
		return Rule{}, errors.New("the check selects no nodes; give both NodeSelectorKey and NodeSelectorValue")
	}
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{c.NodeSelectorKey: *c.NodeSelectorValue})
	if err != nil {
		return Rule{}, fmt.Errorf("%q=%q is not a label; copy one from the nodes", c.NodeSelectorKey, *c.NodeSelectorValue)
	}
	rule.Selector, rule.Covers = selector, CheckedNodes
	return rule, nil
}
