package budget

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func zoneCheck(zone string, percent int) string {
	return fmt.Sprintf(`{"MaxUnavailablePercentage": %d, "NodeSelectorKey": "zone", "NodeSelectorValue": %q}`, percent, zone)
}

func TestDefaultCheckIsAShareOfTheNodesThatNoOtherSelects(t *testing.T) {
	config := ParseUpdateConfig(map[string]string{
		"zonecheck.json": zoneCheck("a", 50), "without-suffix": zoneCheck("b", 0),
		"defaultcheck.json": `{"MaxUnavailablePercentage": 40}`, "drain_timeout_seconds": "120\n",
	})
	if len(config.Problems) > 0 || config.DrainTimeout != 2*time.Minute {
		t.Errorf("got %+v", config)
	}
	wantBudgets(t, NewLedger(config.Rules, slotsIn("aaaabccccc")),
		&Budget{Name: "without-suffix", Total: 1}, &Budget{Name: "zonecheck.json", Limit: 2, Total: 4}, &Budget{Name: "defaultcheck.json", Limit: 2, Total: 5})
}

func TestEmptyConfigMapMeansAFifthAndThirtySeconds(t *testing.T) {
	config := ParseUpdateConfig(map[string]string{})
	if config.DrainTimeout != 30*time.Second {
		t.Errorf("the drain timeout is %s", config.DrainTimeout)
	}
	wantBudgets(t, NewLedger(config.Rules, slotsIn("aaaaaaaaaa")), &Budget{Name: "defaultcheck.json", Limit: 2, Total: 10})
}

func TestMoreThanFifteenChecksMeanOneNodeAtATime(t *testing.T) {
	data := map[string]string{"defaultcheck": `{"MaxUnavailablePercentage": 100}`, "drain_timeout_seconds": "1"}
	for checks := 1; checks <= 16; checks++ {
		data[fmt.Sprint("check", checks)] = zoneCheck("a", 100)
		l := NewLedger(ParseUpdateConfig(data).Rules, slotsIn("ab"))
		if l.Start(0); (l.Refusal(1) != nil) != (checks > 15) {
			t.Errorf("with %d checks, a second node meets %+v", checks, l.Refusal(1))
		}
	}
}

func TestMalformedEntryIsNamedAndAFifthOfTheClusterHolds(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"check", "30%", "not a JSON object"},
		{"check", "[]", "not a JSON object"},
		{"check", "null", "MaxUnavailablePercentage is missing"},
		{"check", `{"MaxUnavailablePercentage": "30"}`, "MaxUnavailablePercentage cannot be a string"},
		{"check", zoneCheck("a", 101), "out of range"},
		{"check", zoneCheck("a", -1), "out of range"},
		{"check", `{"MaxUnavailablePercentage": 30, "NodeSelectorKey": "zone"}`, "selects no nodes"},
		{"check", zoneCheck("a b", 30), "is not a label"},
		{"defaultcheck.json", "{}", "MaxUnavailablePercentage is missing"},
		{"drain_timeout_seconds", "181", "from 1 to 180"},
		{"drain_timeout_seconds", "0", "from 1 to 180"},
		{"drain_timeout_seconds", "30s", "from 1 to 180"},
	} {
		config := ParseUpdateConfig(map[string]string{"valid": zoneCheck("a", 100), c.key: c.value})
		if len(config.Problems) != 1 || config.Problems[0].Key != c.key || !strings.Contains(config.Problems[0].Message, c.want) {
			t.Errorf("%s: got %v, want %q", c.value, config.Problems, c.want)
		}
		wantBudgets(t, NewLedger(config.Rules, slotsIn("aaaaaaaaaa")),
			&Budget{Name: "valid", Limit: 10, Total: 10}, &Budget{Name: "cluster (malformed " + UpdateConfigName + ")", Limit: 2, Total: 10})
	}
}
