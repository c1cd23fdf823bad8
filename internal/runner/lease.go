package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/rollout"
)

const (
	leaseName     = "poolwright"
	leaseDuration = 15 * time.Second
	// leaseTrust is how long after a renewal we act on it. The rest is margin for calls on their way.
	leaseTrust = 10 * time.Second
	leaseRenew = 2 * time.Second
	leaseRetry = 500 * time.Millisecond
	// urgentSuffix ends the name of a holder that does not yield.
	urgentSuffix = "-urgent"
)

// lease is the cluster's one permit to drain. Unlike client-go's elector, it can be let go and
// regained, and is taken at once from a holder that is known to be dead.
type lease struct {
	cluster *cluster.Cluster
	clock   clock.Clock
	name    string
	// holder names this runner, and presence shows other runners on this machine that it lives.
	holder   string
	presence *presence
	// changed delivers a value after each try to take or renew it.
	changed chan struct{}
	// urgent takes the Lease from any holder but another urgent one.
	urgent bool

	stop func()

	mu      sync.Mutex
	until   time.Time
	term    int
	refusal error
	// allowed is when a try last ended in anything but a lack of rights.
	allowed time.Time

	// A holder's term is judged by our own clock, from when its last renewal was seen.
	seenVersion string
	seenAt      time.Time
}

// errHeld wraps the refusal of a Lease that another runner holds.
var errHeld = errors.New("holds the cluster's Lease")

// leaseOf names the Lease without which a runner does nothing. A maintenance must not wait for a whole rollout.
func leaseOf(kind rollout.Kind) string {
	if kind.IsMaintenance() {
		return leaseName + "-" + string(kind)
	}
	return leaseName
}

func newLease(c *cluster.Cluster, clock clock.Clock, name string, urgent bool) *lease {
	host, _ := os.Hostname()
	token := strings.ToLower(rand.Text()[:10])
	if urgent {
		token += urgentSuffix
	}
	return &lease{cluster: c, clock: clock, name: name, urgent: urgent, holder: fmt.Sprintf("%s/%d/%s", host, os.Getpid(), token), presence: announcePresence(token), changed: make(chan struct{}, 1)}
}

// want keeps trying to take and renew the Lease until release.
func (l *lease) want(ctx context.Context) {
	if l.stop != nil {
		return
	}
	quit, done := make(chan struct{}), make(chan struct{})
	l.stop = func() { close(quit); <-done }
	go func() {
		defer close(done)
		for {
			pause := leaseRenew
			if !l.try(ctx) {
				pause = leaseRetry
			}
			select {
			case <-quit:
				return
			case <-l.clock.After(pause):
			}
		}
	}()
}

func (l *lease) try(ctx context.Context) bool {
	began := l.clock.Now()
	err := l.take(ctx)
	l.mu.Lock()
	if !lacksRights(err) {
		l.allowed = l.clock.Now()
	}
	switch l.refusal = err; {
	case err == nil:
		if !began.Before(l.until) {
			l.term++
		}
		l.until = began.Add(leaseTrust)
	case errors.Is(err, errHeld):
		l.until = time.Time{}
	}
	l.mu.Unlock()
	select {
	case l.changed <- struct{}{}:
	default:
	}
	return err == nil
}

func (l *lease) take(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*leaseRenew)
	defer cancel()
	leases, now := l.cluster.Urgent.CoordinationV1().Leases(Namespace), metav1.NewMicroTime(l.clock.Now())
	spec := coordinationv1.LeaseSpec{HolderIdentity: &l.holder, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)), RenewTime: &now}
	current, err := leases.Get(ctx, l.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name}, Spec: spec}, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	if current.ResourceVersion != l.seenVersion {
		l.seenVersion, l.seenAt = current.ResourceVersion, l.clock.Now()
	}
	holder := ptr.Deref(current.Spec.HolderIdentity, "")
	yields := holder == "" || holder == l.holder || l.urgent && !strings.HasSuffix(holder, urgentSuffix)
	if !yields && l.clock.Since(l.seenAt) < leaseDuration && !knownDead(holder) {
		return fmt.Errorf("runner %s %w", holder, errHeld)
	}
	current.Spec = spec
	_, err = leases.Update(ctx, current, metav1.UpdateOptions{})
	return err
}

// held returns the number of the unbroken term in which we hold the Lease, or else 0 and the reason.
func (l *lease) held() (term int, refusal error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clock.Now().Before(l.until) {
		return l.term, nil
	}
	return 0, l.refusal
}

// justAllowed reports whether a lack of rights may be that of an API server which has only just started.
func (l *lease) justAllowed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clock.Since(l.allowed) < refusalTimeout
}

// release lets the Lease go. If that fails, it runs out.
func (l *lease) release(ctx context.Context) {
	if l.stop == nil {
		return
	}
	l.stop()
	l.mu.Lock()
	l.stop, l.until, l.refusal = nil, time.Time{}, nil
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, leaseRenew)
	defer cancel()
	leases := l.cluster.Urgent.CoordinationV1().Leases(Namespace)
	if current, err := leases.Get(ctx, l.name, metav1.GetOptions{}); err == nil && ptr.Deref(current.Spec.HolderIdentity, "") == l.holder {
		current.Spec.HolderIdentity = nil
		_, _ = leases.Update(ctx, current, metav1.UpdateOptions{})
	}
}

func (l *lease) close(ctx context.Context) {
	l.release(ctx)
	l.presence.withdraw()
}
