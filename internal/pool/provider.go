// Package pool is the boundary to providers, and the pure comparison of a pool as it is with the
// pool as it should be.
package pool

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// Provider finds the clusters of one cloud.
type Provider interface {
	// Refer returns a spec that names a cluster and nothing more. The scope, which may be empty,
	// is where the name is looked up.
	Refer(cluster, scope string) v1alpha1.PoolSpec
	// Open finds the cluster that a spec names. It is called for every pool, so it remembers.
	Open(context.Context, *v1alpha1.PoolSpec, Kubeconfig) (Cluster, error)
}

// Lasting is a Provider that can serve the operator. Its clusters take calls for different pools side by side.
type Lasting interface {
	Provider
	// Variables names those that Under reads.
	Variables() []string
	// Under returns the provider with the credentials in some variables. It never falls back on the
	// process's own, which an endpoint among the variables would otherwise be sent.
	Under(variables map[string]string) Lasting
	// Afresh returns a provider that shares this one's tokens and rate limit, and remembers no cluster.
	Afresh() Provider
}

// Kubeconfig returns the way to the API server that the user chose for a pool. A provider calls it
// only when it needs to, so that what asks only the provider works without one.
type Kubeconfig func() (*rest.Config, error)

// Cluster is one cluster at its provider.
type Cluster interface {
	Reader
	// Change makes the one call that begins a step, and never repeats it. Observed is nil for Create.
	// The engine then observes and plans again, so a call may do the work of later steps too.
	Change(ctx context.Context, step Step, desired Desired, observed *Observed) error
	// Updates says how the machines of some pools are updated, or why they cannot be. It follows Connect.
	Updates(ctx context.Context, pools []*Observed, reload bool) (Updates, error)
}

// Reader is the part of a Cluster that changes nothing.
type Reader interface {
	Info() Info
	// Connect returns the way to the API server that holds the cluster's Nodes. It refuses a
	// kubeconfig of another cluster.
	Connect(context.Context) (*rest.Config, error)
	// Observe returns all the cluster's pools.
	Observe(context.Context) ([]*Observed, error)
	// Resolve looks up what a Pool leaves out, and checks it against the provider's catalogue and
	// the pools that the cluster has.
	Resolve(context.Context, *v1alpha1.Pool, []*Observed) (Desired, error)
}

// Identifier is a Cluster in which a name may mean several pools, or not the one that a Pool does.
type Identifier interface {
	// Identify refuses a Pool unless its name picks the pool that it means, or none. It follows every Open.
	Identify(context.Context, *v1alpha1.Pool) error
}

// Keeper is a Cluster whose pools can outlast their deletion.
type Keeper interface {
	// Keeps returns the reason for which a delete leaves the pool running, or "".
	Keeps(*v1alpha1.Pool, *Observed) string
}

// RemovalChecker is a Cluster whose machines may hold data that no drain moves.
type RemovalChecker interface {
	// CheckRemoval refuses the removal of such machines, unless the policy, which may be nil, sees to the data. It follows Connect.
	CheckRemoval(ctx context.Context, machines []string, policy *v1alpha1.RolloutPolicy) error
}

// Previewer is a Cluster that keeps each pool as an object which people know.
type Previewer interface {
	// Preview returns the object as the changes leave it, once the provider has judged it without storing it.
	Preview(ctx context.Context, changes Changes, desired Desired, observed *Observed) (Preview, error)
}

// Preview is a provider's object for a pool.
type Preview struct {
	Object   json.RawMessage
	Warnings []string
}

// Info is what does not change about a cluster.
type Info struct {
	Provider string `json:"provider"`
	Name     string `json:"name"`
	ID       string `json:"id"`
	// PoolLabel is the node label that holds the name of a node's pool.
	PoolLabel string `json:"-"`
	// Source tells apart the inventories of one cluster.
	Source string `json:"-"`
	// MinNodes and MaxNodes bound the cluster's size. Zero is no bound.
	MinNodes int `json:"-"`
	MaxNodes int `json:"-"`
}

// Updates is a provider's part of a rollout.
type Updates struct {
	// Operation is the provider's verb, such as "replace".
	Operation string
	// Identity holds whatever else makes one update differ from another, such as its command.
	Identity string
	Expect   rollout.Expectation
	Destroys bool
	Updater  runner.Updater
	Fleet    runner.Fleet
	// Guard, if set, adds what the provider requires to a pool's policy, or refuses its rollout.
	Guard func(*Observed, *v1alpha1.RolloutPolicy) error
}

// BusyError is that of a change which was not made, as its time has not come.
type BusyError struct {
	// Waiting is in words that follow "waiting for".
	Waiting string
}

func (e *BusyError) Error() string { return "waiting for " + e.Waiting }

// Busy returns a BusyError.
func Busy(waiting string) error { return &BusyError{waiting} }

// ErrUnsettled marks the error of a call that may have taken effect, or may work later. Its caller
// reads the pool before it tries again.
var ErrUnsettled = errors.New("the outcome is not known")

// Unsettled marks an error with ErrUnsettled, and leaves its text as it is.
func Unsettled(err error) error { return unsettled{err} }

type unsettled struct{ error }

func (u unsettled) Unwrap() []error { return []error{u.error, ErrUnsettled} }
