package rollout

import (
	"testing"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
)

func TestHurriedDrainFitsIntoTheTimeLeft(t *testing.T) {
	const left = 30 * time.Minute
	for name, c := range map[string]struct {
		stated            Policy
		deadline, timeout time.Duration
	}{
		"nothing stated": {Policy{}, 10 * time.Minute, 10 * time.Minute},
		"longer times":   {Policy{Deadline: new(8 * time.Hour), DrainTimeout: time.Hour}, 10 * time.Minute, 10 * time.Minute},
		"shorter times":  {Policy{Deadline: new(time.Minute), DrainTimeout: time.Second}, time.Minute, time.Second},
	} {
		got := hurried(c.stated, left)
		if *got.Deadline != c.deadline || got.DrainTimeout != c.timeout || got.OnDrainTimeout != v1alpha1.DrainTimeoutForce {
			t.Errorf("%s: jobs get %s, and budgets %s before %s", name, *got.Deadline, got.DrainTimeout, got.OnDrainTimeout)
		}
	}
	// A timeout of 0 would stand for the default of ten minutes.
	if late := hurried(Policy{}, -time.Minute); late.DrainTimeout <= 0 || late.DrainTimeout > time.Second {
		t.Errorf("a drain that is late already waits %s", late.DrainTimeout)
	}
}
