package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

const (
	// GateEvery is the time between two questions to the gates.
	GateEvery = 5 * time.Second
	// GateGrace is how long a gate must fail to end a soak early. The alerts that a reboot raises resolve sooner.
	GateGrace = 2 * time.Minute
)

// GateAnswer is what some gates say. Its zero value passes.
type GateAnswer struct {
	// Failing says why a gate does not pass, and Unanswered why one could not be asked.
	Failing, Unanswered string
}

// Cause is "" if the gates pass.
func (a GateAnswer) Cause() string { return cmp.Or(a.Failing, a.Unanswered) }

// gateReading is the latest answer, with since when the gates have not passed, and since when one has failed.
type gateReading struct {
	GateAnswer
	asked, answered           time.Time
	closedSince, failingSince time.Time
}

func (r gateReading) with(a *Action, now time.Time) gateReading {
	next := gateReading{GateAnswer: a.Gates, asked: a.asked, answered: now}
	if next.Cause() != "" {
		next.closedSince = cmp.Or(r.closedSince, now)
	}
	if next.Failing != "" {
		next.failingSince = cmp.Or(r.failingSince, now)
	}
	return next
}

func (s *step) gated(target int) bool {
	return len(s.state.Spec.Targets[target].Policy.Gates) > 0 && s.state.Spec.Kind == Update && !s.state.Simulated
}

// readGates keeps a target's reading current, and returns it. A reading from before notBefore is asked for anew.
func (s *step) readGates(target int, notBefore time.Time) gateReading {
	reading := s.state.gates[target]
	asked := slices.ContainsFunc(s.decision.Actions, func(a Action) bool { return a.Verb == AskGates && a.Target == target })
	due := reading.asked.Before(notBefore) || !s.before(reading.answered.Add(GateEvery))
	if due && !asked && !s.running(AskGates, strconv.Itoa(target)) {
		s.decision.Actions = append(s.decision.Actions, Action{Verb: AskGates, Member: -1, Target: target, asked: s.now})
	}
	return reading
}

// gatesWait says what keeps a target's members from starting, if its gates do.
func (s *step) gatesWait(target int) string {
	if !s.gated(target) {
		return ""
	}
	reading := s.readGates(target, s.lastReturn())
	// In a large rollout nodes return faster than any query, so an answer also holds as it arrives.
	current := !reading.asked.Before(s.lastReturn()) || reading.answered.After(s.state.memory.decided)
	return s.awaitGates(target, reading, current && s.now.Sub(reading.answered) < 2*GateEvery)
}

// awaitGates returns "" for a current reading that passes. Gates that stay closed end the run.
func (s *step) awaitGates(target int, reading gateReading, current bool) (waiting string) {
	cause := reading.Cause()
	if cause == "" {
		if current {
			return ""
		}
		// The answer comes at once, so the run is not idle.
		s.effectsPending = true
		return "the gates to answer"
	}
	if limit := s.state.Spec.Targets[target].Policy.UpdateTimeout; !s.before(reading.closedSince.Add(limit)) {
		blocker := ClosedGate(reading.GateAnswer, limit)
		for _, m := range s.members {
			if m.Target == target && m.Phase == Pending {
				blocker.Nodes = append(blocker.Nodes, m.Name)
			}
		}
		s.decision.memory.halt = &blocker
	}
	return "the gates to pass: " + cause
}

// ClosedGate is the blocker of gates that have not passed for some time.
func ClosedGate(answer GateAnswer, limit time.Duration) Blocker {
	blocker := Blocker{
		Reason: GateClosed, Kind: "Gate", Object: "gates", Nodes: []string{},
		Message: "the gates have not passed for " + limit.String() + ": " + answer.Cause(), Remedy: "mend the cause, or change gates in the policy",
	}
	if answer.Failing == "" {
		blocker.Remedy = "make the server answer, or correct the gate's url, token or expr"
	}
	return blocker
}
