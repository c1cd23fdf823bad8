package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"

	"poolwright.dev/poolwright/internal/view"
)

const usualPollEvery = 10 * time.Second

// poller asks a provider for its machines, as no provider can be watched. Its zero value asks nobody.
type poller struct {
	answers chan answer
	soon    chan struct{}
}

type answer struct {
	machines []view.Machine
	err      error
}

func poll(ctx context.Context, clock clock.Clock, fleet Fleet, every time.Duration) poller {
	if fleet == nil {
		return poller{}
	}
	every = cmp.Or(every, usualPollEvery)
	p := poller{answers: make(chan answer), soon: make(chan struct{}, 1)}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-p.soon:
			case <-clock.After(every):
			}
			machines, err := fleet.Machines(ctx)
			select {
			case <-ctx.Done():
				return
			case p.answers <- answer{machines, err}:
			}
		}
	}()
	return p
}

// hurry brings the next question forward.
func (p poller) hurry() {
	select {
	case p.soon <- struct{}{}:
	default:
	}
}

// receiveMachines takes a provider's answer. Without one, a machine may be down unseen, so nothing starts.
func (r *run) receiveMachines(a answer) {
	if a.err != nil {
		r.hold = fmt.Sprintf("the provider to answer (%v)", a.err)
		return
	}
	r.hold = ""
	r.watch.View.SetMachines(a.machines)
}
