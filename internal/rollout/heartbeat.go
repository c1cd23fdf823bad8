package rollout

import (
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// A Node stays Ready for up to 50 s after its kubelet stops, so only its Lease shows that it is alive.
const (
	// rebootLimit is how long after its end a command may still take the node down: `shutdown -r +1`, and a margin.
	rebootLimit = 75 * time.Second
	// stopLimit is how long a kubelet may outlive the connection of a command that reboots its node.
	stopLimit = 2 * time.Minute
	// readyLag is added to both limits for a node that sends no heartbeats.
	readyLag = 45 * time.Second
	// silentAfter is how long a Ready node's Lease must be unchanged to show that it sends no heartbeats.
	silentAfter   = time.Minute
	heartbeatPoll = 2 * time.Second
)

// heartbeats is what the readings of a node's Lease have shown. They are compared with each other and
// not with the time, as the node's clock need not agree with ours.
type heartbeats struct {
	// first and last are when the Lease was read, and renewed what it said last.
	first, last, renewed time.Time
	// after is the latest time after which it is known to have been renewed.
	after time.Time
}

func (h heartbeats) with(a *Action) heartbeats {
	switch {
	case h.first.IsZero():
		h.first = a.asked
	case !a.Heartbeat.IsZero() && !a.Heartbeat.Equal(h.renewed):
		h.after = h.last
	}
	h.last, h.renewed = a.asked, a.Heartbeat
	return h
}

// aliveAfter reports whether a Ready node's kubelet is known to have run after t. If not, it asks for the Lease again.
func (s *step) aliveAfter(i int, node *view.Node, t time.Time) bool {
	h := s.members[i].scratch.heartbeats
	sendsNone := h.renewed.IsZero() || h.after.IsZero() && h.last.Sub(h.first) >= silentAfter
	if !h.after.Before(t) || sendsNone && !h.last.Before(t.Add(readyLag)) {
		return true
	}
	if h.first.IsZero() || !s.before(t) && !s.before(h.last.Add(heartbeatPoll)) {
		s.do(Action{Verb: ReadHeartbeat, Member: i, Node: node})
	}
	return false
}

// watchKubelet follows the kubelet's heartbeats after a command, to learn whether the node reboots or stays up.
func (s *step) watchKubelet(i int) {
	m := s.members[i]
	node := s.nodeOf(m)
	up := node != nil && node.Ready && !s.evident(m)
	switch {
	case m.Disconnected && !up:
		s.change(i).Disconnected = false
	case m.Disconnected && s.aliveAfter(i, node, m.Updated.Add(stopLimit)):
		failed := s.change(i)
		failed.UpdateFailed, failed.Disconnected, failed.Updated = true, false, time.Time{}
		failed.fail(fmt.Sprintf("the command lost its connection (status 255), and the kubelet still ran %s later; check that the login works", stopLimit), s.now)
	case up && !m.Alive && !m.Retires() && s.targetOf(m).Expect == ExpectAlive && s.aliveAfter(i, node, m.Updated.Add(rebootLimit)),
		up && !m.Alive && s.targetOf(m).Expect == ExpectHeartbeat && s.aliveAfter(i, node, m.Updated):
		s.change(i).Alive = true
	}
}

// awaitsHeartbeat reports whether a Ready node needs more time to show that it stays up. The update timeout waits for that.
func (s *step) awaitsHeartbeat(m *Member) bool {
	node := s.nodeOf(m)
	return s.targetOf(m).Expect == ExpectAlive && !s.cameBack(m) && node != nil && node.Ready && s.before(m.Updated.Add(rebootLimit+readyLag+silentAfter))
}
