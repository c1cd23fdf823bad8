// Package fleet runs a Rollout: its waves in order, and each cluster's rollout at its turn. All its state is
// in the clusters, so the command line and the operator can each take up what the other began.
package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/hostupdate"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
)

// callsAtOnce bounds the clusters that are read or written side by side.
const callsAtOnce = 16

// Config is a Rollout with the ways to its clusters.
type Config struct {
	Rollout *v1alpha1.Rollout
	// Pools holds those that the Rollout may name.
	Pools []v1alpha1.Pool
	// Engine returns the engine for some Pools of one cluster, or for none.
	Engine func(context.Context, []v1alpha1.Pool) (*engine.Engine, error)
	// Options hold the caller, and what flags add to the policy.
	Options roll.Options
	Assumed forecast.Assumptions
	Clock   clock.Clock
	// Stays is set for a caller that watches a soak to its end, however long that takes.
	Stays bool
	// ReadOnly is set for a forecast, which can do without the right to read records.
	ReadOnly bool
}

// Fleet is a Rollout's clusters, as they were last read. It is for one goroutine.
type Fleet struct {
	Config
	options roll.Options
	sites   []*site
	byName  map[string]*site
}

// site is one cluster of the Rollout's file.
type site struct {
	// name is as in the waves, and "" for the current cluster. label is for people.
	name, label string
	pools       []v1alpha1.Pool
	engine      *engine.Engine
	on          runner.Runner

	// unreachable is set while the rest could not be read.
	unreachable error
	// stored is the cluster's copy of the latest run that it knows, or nil.
	stored  *Run
	records []*runner.Record
}

// New checks what a file's reader cannot, and sends nothing.
func New(ctx context.Context, config Config) (_ *Fleet, err error) {
	f := &Fleet{Config: config, byName: map[string]*site{}}
	if f.options, err = optionsOf(&config.Rollout.Spec, config.Options); err != nil {
		return nil, err
	}
	for _, wave := range f.waves() {
		for _, name := range wave.Clusters {
			s := &site{name: name}
			if s.pools, err = f.poolsOf(ctx, name); err != nil {
				return nil, err
			}
			if s.engine, err = f.Engine(ctx, s.pools); err != nil {
				return nil, err
			}
			s.label = cmp.Or(name, s.engine.CurrentContext, "the current cluster")
			f.sites, f.byName[name] = append(f.sites, s), s
		}
	}
	for _, name := range config.Rollout.Spec.Pools {
		if !slices.ContainsFunc(f.sites, func(s *site) bool { return slices.ContainsFunc(s.pools, named(name)) }) {
			return nil, fmt.Errorf("spec.pools: no Pool named %s is in any of the Rollout's clusters; add that Pool, or correct the name", name)
		}
	}
	return f, nil
}

// Name is the Rollout's, after its namespace if it has one.
func (f *Fleet) Name() string { return strings.TrimPrefix(f.Rollout.Namespace+"/"+f.Rollout.Name, "/") }

// waves returns the file's. Without any there is one, of the current cluster.
func (f *Fleet) waves() []v1alpha1.Wave {
	if len(f.Rollout.Spec.Waves) == 0 {
		return []v1alpha1.Wave{{Clusters: []string{""}}}
	}
	return f.Rollout.Spec.Waves
}

func (f *Fleet) policy() *v1alpha1.RolloutPolicy { return f.options.Policy.Apply(nil) }

// optionsOf turns a spec into what the flags of roll would say.
func optionsOf(spec *v1alpha1.RolloutSpec, o roll.Options) (_ roll.Options, err error) {
	update := ptr.Deref(spec.Update, v1alpha1.NodeUpdate{})
	o.Host = rollout.HostUpdate{Packages: update.Packages, Run: update.Run, Reboot: rollout.RebootMode(update.Reboot)}
	if update.Kubernetes != "" {
		if o.Host.Kubernetes, err = hostupdate.ParseVersion(update.Kubernetes); err != nil {
			return o, fmt.Errorf("spec.update.kubernetes: %w", err)
		}
	}
	o.Expect, o.When, o.Prepare, o.Undo = rollout.Expectation(strings.ToLower(update.Expect)), update.When, update.Prepare, update.Undo
	o.NodeImage, o.Reason, o.Policy.File = cmp.Or(o.NodeImage, update.NodeImage), cmp.Or(o.Reason, spec.Reason), cmp.Or(o.Policy.File, spec.Policy)
	o.Selection = rollout.Selection{IncludeCordoned: o.IncludeCordoned}
	return o, nil
}

// hashes returns a Run's Update and Spec.
func (f *Fleet) hashes() (update, spec string) {
	s, o := &f.Rollout.Spec, &f.options
	exec, revision := ptr.Deref(s.Update, v1alpha1.NodeUpdate{}).Exec, f.policy().Revision
	text := fmt.Sprintf("%q %q %q %t %q %q %q %q", s.Selector, slices.Sorted(slices.Values(s.Pools)), o.Host.Kubernetes, o.Host.Packages, o.Host.Run, o.Host.Reboot, exec, revision)
	hash := func(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
	return hash(text), hash(fmt.Sprintf("%s %q %q %q", text, o.Expect, o.When, o.Prepare))
}

func named(name string) func(v1alpha1.Pool) bool {
	return func(p v1alpha1.Pool) bool { return p.Name == name || p.Spec.PoolName == name }
}

// poolsOf returns the Rollout's Pools that are in a cluster.
func (f *Fleet) poolsOf(ctx context.Context, name string) (pools []v1alpha1.Pool, _ error) {
	names := f.Rollout.Spec.Pools
	for _, p := range f.Pools {
		if !slices.ContainsFunc(names, func(name string) bool { return named(name)(p) }) {
			continue
		}
		e, err := f.Engine(ctx, []v1alpha1.Pool{p})
		if err != nil {
			return nil, err
		}
		if name == "" || name == p.Spec.Context || name == e.Providers[p.Spec.Provider()].Locate(&p.Spec).Cluster {
			pools = append(pools, p)
		}
	}
	if len(names) > 0 && len(pools) == 0 && name != "" {
		return nil, fmt.Errorf("none of the Pools named %s is in cluster %s; name a cluster by its Pools' spec.context, or as their provider does", strings.Join(names, ", "), name)
	}
	return pools, nil
}

// each runs a call for some clusters side by side.
func each(sites []*site, limit int, call func(*site) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	errs := make([]error, len(sites))
	for i, s := range sites {
		group.Go(func() error { errs[i] = call(s); return nil })
	}
	_ = group.Wait() // errs holds them, in the clusters' order.
	return cmp.Or(errs...)
}

// Read asks every cluster for its records. A cluster that does not answer is no error, unless it is the only one.
func (f *Fleet) Read(ctx context.Context) error {
	// A mistyped context is bad input, and no outage.
	for _, s := range f.sites {
		if err := s.dial(); err != nil {
			return fmt.Errorf("cluster %s: %w", s.label, err)
		}
	}
	f.read(ctx, f.sites)
	if len(f.sites) == 1 {
		return f.sites[0].unreachable
	}
	return ctx.Err()
}

func (s *site) dial() error {
	if len(s.pools) > 0 || s.on.Cluster != nil {
		return nil
	}
	config, err := s.engine.Kubeconfig(s.name)
	if err == nil {
		s.on.Cluster, err = cluster.Connect(config)
	}
	s.on.Clock = s.engine.Clock
	return err
}

func (f *Fleet) read(ctx context.Context, sites []*site) {
	_ = each(sites, callsAtOnce, func(s *site) error {
		if s.unreachable = s.read(ctx, f.Name()); f.ReadOnly && s.on.Cluster != nil && apierrors.IsForbidden(s.unreachable) {
			s.unreachable = nil
		}
		return nil
	})
}

func (s *site) read(ctx context.Context, rollout string) error {
	if s.on.Cluster == nil {
		c, err := s.engine.Connect(ctx, s.pools...)
		if err != nil {
			return err
		}
		s.on, s.label = c.Runner, cmp.Or(s.name, c.Name)
	}
	stored, _, err := readCopy(ctx, s.on.Cluster, rollout)
	if err != nil {
		return err
	}
	records, err := runner.Records(ctx, s.on.Cluster)
	if err == nil {
		s.stored = stored.Run
		s.records = slices.DeleteFunc(records, func(r *runner.Record) bool { return r.Origin().Rollout != rollout })
	}
	return err
}

// record returns the cluster's rollout in a run, or nil.
func (s *site) record(run *Run) *runner.Record {
	if i := slices.IndexFunc(s.records, func(r *runner.Record) bool { return r.ID == runner.IDOf(run.origin()) }); i >= 0 {
		return s.records[i]
	}
	return nil
}

// Latest merges the copies of the latest run, or returns nil if there is none.
func (f *Fleet) Latest() (run *Run) {
	for _, s := range f.sites {
		switch {
		case s.stored == nil:
		case s.stored.after(run):
			run = s.stored.clone()
		case s.stored.same(run):
			run.merge(s.stored)
		}
	}
	return run
}

// Namesake returns the name of a resource whose runs are in the first cluster that answers, and which a file
// with no namespace may mean. It is "" if there is none.
func (f *Fleet) Namesake(ctx context.Context) string {
	i := slices.IndexFunc(f.sites, func(s *site) bool { return s.unreachable == nil })
	if i < 0 || f.Rollout.Namespace != "" {
		return ""
	}
	copies, _ := Copies(ctx, f.sites[i].on.Cluster) // Another Rollout's damaged record is no concern of this one.
	for _, c := range copies {
		if strings.HasSuffix(c.Rollout, "/"+f.Rollout.Name) {
			return c.Rollout
		}
	}
	return ""
}

// holders returns the clusters that have a copy of a run.
func (f *Fleet) holders(run *Run) []*site {
	return slices.DeleteFunc(slices.Clone(f.sites), func(s *site) bool { return !run.same(s.stored) })
}

// store writes a run to some clusters, and adds to it what they know. It fails if none has taken it.
func (f *Fleet) store(ctx context.Context, run *Run, sites []*site) error {
	run.Seen = f.Clock.Now()
	sites = slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s.on.Cluster == nil })
	errs := map[*site]*error{}
	for _, s := range sites {
		errs[s] = new(error)
	}
	err := each(sites, callsAtOnce, func(s *site) error {
		merged, err := Copy{run, s.name}.Store(ctx, s.on.Cluster)
		if *errs[s] = err; err == nil {
			s.stored = merged
		}
		return err
	})
	for _, s := range sites {
		switch failure := *errs[s]; {
		case errors.Is(failure, errSuperseded):
			return failure
		case failure == nil:
			run.merge(s.stored)
			err = nil
		}
	}
	if len(sites) == 0 {
		return errors.New("no cluster that could hold the run's record can be reached")
	}
	return err
}

// Steer changes the latest run in every cluster that has it.
func (f *Fleet) Steer(ctx context.Context, edit func(*Run) error) (*Run, error) {
	run := f.Latest()
	if run == nil {
		return nil, fmt.Errorf("no cluster has a run of Rollout %s; begin one with roll -f", f.Name())
	}
	if err := edit(run); err != nil {
		return nil, err
	}
	return run, f.store(ctx, run, f.holders(run))
}

// Site is one cluster of a fleet, for a command that reads its records itself.
type Site struct {
	Name string
	runner.Runner
	// Unreachable is nil if the cluster has answered.
	Unreachable error
}

// Sites returns the clusters in the order of the waves.
func (f *Fleet) Sites() (sites []Site) {
	for _, s := range f.sites {
		sites = append(sites, Site{s.label, s.on, s.unreachable})
	}
	return sites
}

// optionsFor returns a cluster's options in a run.
func (f *Fleet) optionsFor(s *site, run *Run) roll.Options {
	o := f.options
	o.Origin, o.Reason = run.origin(), run.Reason
	overrides := f.Rollout.Spec.Overrides
	if i := slices.IndexFunc(overrides, func(o v1alpha1.ClusterOverride) bool { return slices.Contains(o.Clusters, s.name) }); i >= 0 {
		o.Policy.Flags.Windows, o.Policy.Flags.Gates = overrides[i].Windows, overrides[i].Gates
	}
	return o
}

// job returns a cluster's rollout in a run.
func (f *Fleet) job(ctx context.Context, s *site, run *Run) (job *roll.Rollout, err error) {
	spec, o := &f.Rollout.Spec, f.optionsFor(s, run)
	switch {
	case len(s.pools) > 0:
		job, err = s.engine.OneRollout(ctx, s.pools, o)
	case o.Host.IsZero():
		job, err = roll.Command(s.on, s.label, spec.Selector, spec.Update.Exec, o)
	default:
		job, err = roll.Hosts(s.on, s.label, spec.Selector, o)
	}
	if err != nil {
		return nil, err
	}
	if members, fixed := run.Members[s.name]; fixed {
		job.Only = func(name string) bool {
			_, found := slices.BinarySearch(members, memberID(name))
			return found
		}
	}
	last := run.Waves[len(run.Waves)-1].Clusters
	job.Spec.Followed, job.Assumed = len(last) == 0 || s.name != last[len(last)-1], f.Assumed
	if job.LimitsOutage = true; !f.Stays {
		job.Spec.LongSoak = longWait
	}
	return job, nil
}
