package forecast

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Fleet is the forecast of some waves of clusters.
type Fleet struct {
	Start time.Time `json:"start"`
	// End assumes that each approval comes at once, and that nothing blocks a cluster.
	End   time.Time `json:"end"`
	Waves []Wave    `json:"waves"`
}

// Wave is one wave of a Fleet. Its clusters are done at End, and the next wave may begin at SoakEnd.
type Wave struct {
	Name        string `json:"name,omitempty"`
	MaxClusters int    `json:"maxClusters"`
	// Approval is set while a person has yet to approve it.
	Approval bool      `json:"approval,omitempty"`
	Soak     Seconds   `json:"soakSeconds"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	SoakEnd  time.Time `json:"soakEnd"`
	Clusters []Cluster `json:"clusters"`
	// Passed is set once its soak has ended well.
	Passed bool `json:"passed,omitempty"`
}

// Cluster is one cluster of a Wave.
type Cluster struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Done is set for a cluster that has been rolled already, which ended at End.
	Done bool `json:"done,omitempty"`
	// Problem says why it cannot be rolled at all.
	Problem string `json:"problem,omitempty"`
	// Result is nil unless there is something to roll. Its times count from Start.
	Result *Result `json:"forecast,omitempty"`

	// Simulate forecasts a cluster that has no Result yet, because its windows make that depend on its start.
	// Opens returns the first moment from then on at which it may start. Both may be nil.
	Simulate func(context.Context, time.Time) (*Result, error) `json:"-"`
	Opens    func(time.Time) time.Time                         `json:"-"`
}

// Blocked reports whether a person must act before the cluster can be rolled whole.
func (c *Cluster) Blocked() bool {
	return c.Problem != "" || c.Result != nil && len(c.Result.Blockers)+len(c.Result.Left) > 0
}

// Clusters returns those of all waves, in order.
func (f *Fleet) Clusters() (clusters []*Cluster) {
	for i := range f.Waves {
		for j := range f.Waves[i].Clusters {
			clusters = append(clusters, &f.Waves[i].Clusters[j])
		}
	}
	return clusters
}

// Schedule works out all the times from Start on.
func (f *Fleet) Schedule(ctx context.Context) error {
	f.End = f.Start
	for i := range f.Waves {
		w := &f.Waves[i]
		if err := w.schedule(ctx, f.End); err != nil {
			return err
		}
		if w.SoakEnd = w.End.Add(w.Soak.Duration()); !w.Passed {
			f.End = latest(f.End, w.SoakEnd)
		}
	}
	return nil
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// schedule gives each free slot to the cluster whose window opens first. A cluster keeps its slot to its end.
func (w *Wave) schedule(ctx context.Context, from time.Time) error {
	var waiting []*Cluster
	for i := range w.Clusters {
		if c := &w.Clusters[i]; !c.Done && c.Problem == "" {
			waiting = append(waiting, c)
		}
	}
	free := slices.Repeat([]time.Time{from}, min(max(w.MaxClusters, 1), len(waiting)))
	for len(waiting) > 0 {
		// The slots that are free at one moment do not depend on each other, so their clusters are simulated side by side.
		slices.SortFunc(free, time.Time.Compare)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(4)
		for slot, at := 0, free[0]; slot < len(free) && len(waiting) > 0 && free[slot].Equal(at); slot++ {
			c := slices.MinFunc(waiting, func(a, b *Cluster) int { return a.opens(at).Compare(b.opens(at)) })
			waiting = slices.DeleteFunc(waiting, func(other *Cluster) bool { return other == c })
			group.Go(func() error {
				err := c.schedule(ctx, c.opens(at))
				free[slot] = c.End
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	for i := range w.Clusters {
		c := &w.Clusters[i]
		if w.End = latest(w.End, c.End); !c.Start.IsZero() && (w.Start.IsZero() || c.Start.Before(w.Start)) {
			w.Start = c.Start
		}
	}
	w.End = cmp.Or(w.End, from)
	w.Start = cmp.Or(w.Start, w.End)
	return nil
}

func (c *Cluster) opens(at time.Time) time.Time {
	if c.Opens == nil {
		return at
	}
	return c.Opens(at)
}

func (c *Cluster) schedule(ctx context.Context, at time.Time) (err error) {
	if c.Start, c.End = at, at; c.Simulate != nil {
		c.Result, err = c.Simulate(ctx, at)
	}
	if c.Simulate = nil; c.Result != nil {
		c.Result.Start, c.End = at, at.Add(c.Result.Duration.Duration())
	}
	return err
}

// Terms says in one line how a wave goes, with its times in some format.
func (w *Wave) Terms(moment func(time.Time) string) string {
	terms := []string{count(len(w.Clusters), "cluster")}
	if len(w.Clusters) > 1 {
		terms = append(terms, strconv.Itoa(min(w.MaxClusters, len(w.Clusters)))+" at a time")
	}
	if w.Approval {
		terms = append(terms, "once approved")
	}
	if w.Passed {
		terms = append(terms, "passed")
	} else if w.Soak > 0 {
		terms = append(terms, "then a soak until "+moment(w.SoakEnd))
	}
	return strings.Join(terms, ", ")
}

// Summary is the cluster's forecast in one line.
func (c *Cluster) Summary() string {
	switch {
	case c.Problem != "":
		return c.Problem
	case c.Done:
		return "done already"
	case c.Result == nil:
		return "no node needs the update"
	}
	return c.Result.Summary()
}
