package controlplane

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"poolwright.dev/poolwright/sandbox/programs"
)

// PrivatePlanes is how many tests can hold a Private plane at once.
const PrivatePlanes = 4

// A test binary's planes outlive its tests, so they belong to the process.
var (
	insideMain atomic.Bool
	shared     = newLender(1)
	private    = newLender(PrivatePlanes)
	kept       sync.Map // of *keptPlane, by name
	poolwright = sync.OnceValues(func() (string, error) { return programs.Poolwright(context.Background(), os.Stderr) })
)

// Main runs a package's tests and then stops the planes that they used. Call it from TestMain.
func Main(m interface{ Run() int }) {
	insideMain.Store(true)
	code := m.Run()
	shared.stop()
	private.stop()
	for _, k := range kept.Range {
		if plane := k.(*keptPlane).plane; plane != nil {
			plane.Stop()
		}
	}
	if races := programs.Races(); races != "" {
		fmt.Fprint(os.Stderr, races)
		code = 1
	}
	os.Exit(code)
}

// Shared lends the package's one plane, emptied, until the test ends. Parallel tests queue for it.
func Shared(t testing.TB) *Plane {
	t.Helper()
	return shared.lend(t)
}

// Private lends one of a few planes, emptied, until the test ends: for parallel tests that mostly wait.
func Private(t testing.TB) *Plane {
	t.Helper()
	return private.lend(t)
}

// Kept returns the package's Bare plane of a name, which prepare sets up once. It is never emptied
// and serves many tests at once, so each keeps to namespaces of its own.
func Kept(t testing.TB, name string, prepare func(context.Context, *Plane) error) *Plane {
	t.Helper()
	requireMain(t)
	found, _ := kept.LoadOrStore(name, &keptPlane{})
	k := found.(*keptPlane)
	k.once.Do(func() {
		if k.plane, k.err = Start(t.Context(), Options{Bare: true, Progress: os.Stderr}); k.err == nil {
			k.err = prepare(t.Context(), k.plane)
		}
	})
	if k.err != nil {
		t.Fatal(k.err)
	}
	return k.plane
}

type keptPlane struct {
	once  sync.Once
	plane *Plane
	err   error
}

func requireMain(t testing.TB) {
	t.Helper()
	if !insideMain.Load() {
		t.Fatal("the control plane would never be stopped: call controlplane.Main from TestMain")
	}
}

// Poolwright returns the path of the program, built once from this checkout.
func Poolwright(t testing.TB) string {
	t.Helper()
	path, err := poolwright()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// lender reuses planes, as emptying one costs far less than starting one.
type lender struct {
	turns chan struct{}
	idle  chan *Plane
}

func newLender(size int) lender {
	return lender{turns: make(chan struct{}, size), idle: make(chan *Plane, size)}
}

func (l lender) lend(t testing.TB) *Plane {
	t.Helper()
	requireMain(t)
	l.turns <- struct{}{}
	t.Cleanup(func() { <-l.turns })
	plane, err := l.take(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A failed test may have left its plane in any state.
		if t.Failed() {
			plane.Stop()
			return
		}
		l.idle <- plane
	})
	return plane
}

func (l lender) take(ctx context.Context) (*Plane, error) {
	select {
	case plane := <-l.idle:
		if err := plane.Reset(ctx); err != nil {
			plane.Stop()
			return nil, err
		}
		return plane, nil
	default:
		return Start(ctx, Options{Progress: os.Stderr})
	}
}

func (l lender) stop() {
	for len(l.idle) > 0 {
		(<-l.idle).Stop()
	}
}
