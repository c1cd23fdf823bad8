package fit

import (
	"cmp"
	"iter"
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// scene is a View with some nodes closed and some pods moved. Nodes are named by their index.
type scene struct {
	view *view.View
	// settled looks ahead to when the pods that are stopping have gone.
	settled bool

	// rooms and closed stay nil until a node differs from the View.
	rooms  []*room
	closed []bool
	shifts map[*view.PodGroup][]shift
	// strays are the flocks of booked pods that the View's indexes do not know.
	strays []*view.PodGroup
}

// room is how a node's pods differ from the View.
type room struct {
	requested view.Resources
	booked    []*view.Pod
	lifted    []*view.Pod
}

// shift is a change in the number of a flock's pods on a node.
type shift struct{ node, pods, stopping int32 }

func (s *scene) isClosed(node int) bool { return s.closed != nil && s.closed[node] }

func (s *scene) setClosed(node int, closed bool) {
	if s.closed == nil {
		s.closed = make([]bool, len(s.view.Nodes()))
	}
	s.closed[node] = closed
}

// roomAt returns nil for a node that is as in the View.
func (s *scene) roomAt(node int) *room {
	if s.rooms == nil {
		return nil
	}
	return s.rooms[node]
}

func (s *scene) guests(node int) []*view.Pod {
	if r := s.roomAt(node); r != nil {
		return r.booked
	}
	return nil
}

// occupants yields the pods that stay on a node, and those that are booked there.
func (s *scene) occupants(node *view.Node) iter.Seq[*view.Pod] {
	return func(yield func(*view.Pod) bool) {
		r := cmp.Or(s.roomAt(node.Index()), &room{})
		for _, pod := range node.Pods() {
			if !slices.Contains(r.lifted, pod) && !yield(pod) {
				return
			}
		}
		slices.Values(r.booked)(yield)
	}
}

func (s *scene) alter(node int) *room {
	if s.rooms == nil {
		s.rooms, s.shifts = make([]*room, len(s.view.Nodes())), map[*view.PodGroup][]shift{}
	}
	if s.rooms[node] == nil {
		s.rooms[node] = &room{}
	}
	return s.rooms[node]
}

// booking is a pod's place on a node.
type booking struct {
	pod   *view.Pod
	flock *view.PodGroup
	node  int
}

func (s *scene) book(b booking) {
	r := s.alter(b.node)
	r.requested, r.booked = r.requested.Plus(b.pod.Needs.Requests), append(r.booked, b.pod)
	s.shifts[b.flock] = append(s.shifts[b.flock], shift{node: int32(b.node), pods: 1})
	if len(b.flock.PodCounts()) == 0 {
		s.strays = append(s.strays, b.flock)
	}
}

// cancel undoes the latest bookings.
func (s *scene) cancel(bookings []booking) {
	for _, b := range slices.Backward(bookings) {
		r := s.rooms[b.node]
		r.requested, r.booked = r.requested.Minus(b.pod.Needs.Requests), r.booked[:len(r.booked)-1]
		s.shifts[b.flock] = s.shifts[b.flock][:len(s.shifts[b.flock])-1]
		if len(b.flock.PodCounts()) == 0 {
			s.strays = s.strays[:len(s.strays)-1]
		}
	}
}

// lift takes the View's pod of this name off its node, and reports whether that changed anything.
func (s *scene) lift(named *view.Pod) bool {
	if host := s.view.Node(named.Node); host != nil && s.isClosed(host.Index()) {
		return false
	}
	pod := s.view.Pod(named.Key)
	if pod == nil || s.view.Node(pod.Node) == nil {
		return false
	}
	node := s.view.Node(pod.Node).Index()
	r := s.alter(node)
	if slices.Contains(r.lifted, pod) {
		return false
	}
	r.requested, r.lifted = r.requested.Minus(pod.Needs.Requests), append(r.lifted, pod)
	gone := shift{node: int32(node), pods: -1}
	if pod.Stopping() {
		gone.stopping = -1
	}
	flock := s.view.PodGroupOf(pod)
	s.shifts[flock] = append(s.shifts[flock], gone)
	return true
}

// census yields nodes and numbers of the flock's pods there. A node may come several times,
// and then the numbers add up.
func (s *scene) census(flock *view.PodGroup, withStopping bool) iter.Seq2[int, int32] {
	var stoppingGone int32
	if s.settled || !withStopping {
		stoppingGone = 1
	}
	return func(yield func(int, int32) bool) {
		for _, p := range flock.PodCounts() {
			node := p.Node()
			if node >= 0 && (flock.Daemon || !s.isClosed(node)) && !yield(node, p.Pods-stoppingGone*p.Stopping) {
				return
			}
		}
		for _, moved := range s.shifts[flock] {
			node := int(moved.node)
			if !s.isClosed(node) && !yield(node, moved.pods-stoppingGone*moved.stopping) {
				return
			}
		}
	}
}

func (s *scene) appendFlocks(flocks []*view.PodGroup, peers *view.PodSelector) []*view.PodGroup {
	flocks = s.view.AppendPodGroups(flocks, peers)
	for _, stray := range s.strays {
		if stray.SelectedBy(peers) {
			flocks = append(flocks, stray)
		}
	}
	return flocks
}

func (s *scene) appendTermsOn(terms []view.GroupTerm, flock *view.PodGroup) []view.GroupTerm {
	terms = s.view.AppendTermsOn(terms, flock)
	for _, stray := range s.strays {
		for i := range stray.Terms {
			if flock.SelectedBy(stray.Terms[i].Selector) {
				terms = append(terms, view.GroupTerm{Term: &stray.Terms[i], Group: stray})
			}
		}
	}
	return terms
}
