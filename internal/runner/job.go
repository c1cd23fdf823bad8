// Package runner carries out a rollout's decisions on a live cluster.
package runner

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/view"
)

// Job is a rollout to run.
type Job struct {
	// Title names the work for people, such as "rolling general on classiccluster".
	Title string
	// Identity is equal for two jobs if the second is to resume the first. It covers the target
	// and the command, but not the policy. Only its hash is stored.
	Identity string
	Spec     rollout.Spec
	// Choose picks the members of a new rollout. The view holds the Fleet's machines.
	Choose func(*view.View) ([]rollout.Member, error)
	// Updater is nil for a removal.
	Updater Updater
	// Fleet is nil where no provider looks after the nodes. It is asked every PollEvery.
	Fleet     Fleet
	PollEvery time.Duration
	// Again also rolls the nodes that the same job has rolled in the last 12 hours.
	Again bool
	// Resumption says what becomes of an unfinished rollout of the same job.
	Resumption Resumption
	// Urgent is set for nodes that are about to die anyway. Such a job takes the Lease from its holder,
	// and takes nodes that another rollout has.
	Urgent bool

	// Estimate, if set, says when the rollout will end. It runs beside the rollout, on copies.
	Estimate func(context.Context, *view.View, *rollout.State) time.Time
	// Observe, if set, sees every decision once it is applied. It must keep nothing that it is given.
	Observe func(*view.View, *rollout.State, *rollout.Decision, time.Time)

	// aborts is set for a job that only tidies up after the record with this id.
	aborts   bool
	recordID string
	// approved is when a person saw what the job would do, if one has.
	approved time.Time
}

// Resumption is what a job does with an unfinished rollout of its own.
type Resumption int

// The resumptions.
const (
	// ResumeAny suits a job that is made from what is to be done now, whatever the record's age.
	ResumeAny Resumption = iota
	// ResumeRecent refuses a rollout that stopped so long ago that its finished nodes may be due again.
	ResumeRecent
	// ResumeOnly is ResumeAny, but begins no new rollout.
	ResumeOnly
	// ResumeNever begins a new rollout in its place.
	ResumeNever
)

// ID returns that of the job's record.
func (j *Job) ID() string { return cmp.Or(j.recordID, idOf(j.Identity)) }

// Updater updates drained nodes. Its calls run side by side.
type Updater interface {
	// Update returns once the update is made or the provider has accepted it. An error fails the node.
	Update(context.Context, Request) error
}

// Request asks for the update of one node.
type Request struct {
	Member rollout.Member
	// Node is the name that the member's Node has now, and Cluster is its API server's address.
	Node, Cluster string
	// Address and ProviderID are that Node's, and Pool names its pool. Each may be empty.
	Address, ProviderID, Pool string
	// Key is unique to this try of this node in this rollout.
	Key string
	// Resumed is set when an earlier runner may have made this request. The Updater must find out
	// before it repeats anything; Member.Before says how the machine was.
	Resumed bool
	// Evident is set when the cluster shows that the earlier request took effect.
	Evident bool
	// Confirm checks that the node is still cordoned and empty. The runner has just done so unless
	// the request is Resumed: then call it before the destructive call, and return its error.
	Confirm func(context.Context) error
	// Note tells the user something.
	Note func(string)

	// connection is how a command reaches the cluster.
	connection *rest.Config
	// begunHere is set when the record says that the command, if it began at all, began on this machine.
	begunHere bool
}

// Surger is the Updater of a target that can surge.
type Surger interface {
	// Grow makes a group at least this large. Repeating it changes nothing.
	Grow(ctx context.Context, group string, size int) error
	// Retire removes a drained machine without a replacement.
	Retire(context.Context, Request) error
}

// Finisher is an Updater that has something to undo once its rollout is complete.
type Finisher interface {
	Finish(context.Context) error
}

// Fleet lists a provider's machines.
type Fleet interface {
	// Machines returns all the cluster's machines, whatever their pool.
	Machines(context.Context) ([]view.Machine, error)
}

// Result is how a run ended.
type Result struct {
	rollout.EndState
	// Record is nil if there was nothing to do.
	Record *Record
	// Earlier is set when the rollout had finished before this run.
	Earlier bool
	// Rolled holds the names of the members that this run, and no earlier one, has finished.
	Rolled map[string]bool
}
