package engine

import (
	"context"
	"time"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/snapshot"
)

// Prospect is a job as it would begin at some moment. Making or forecasting one writes nothing.
type Prospect struct {
	*runner.Outset
	At time.Time
}

// Look returns the prospect of a job on a live cluster.
func Look(ctx context.Context, c *cluster.Cluster, job *runner.Job) (*Prospect, error) {
	outset, err := runner.Look(ctx, c, job)
	return &Prospect{outset, time.Now()}, err
}

// LookAt returns the prospect of a job at the moment of a snapshot.
func LookAt(s *snapshot.Snapshot, job *runner.Job) (*Prospect, error) {
	at := s.Taken
	if at.IsZero() {
		// A zero time means "not yet" to a rollout.
		at = time.Unix(0, 0).UTC()
	}
	outset, err := job.Outset(s.View, nil, at)
	if err != nil {
		return nil, err
	}
	outset.UpdateTime = s.UpdateTime
	return &Prospect{outset, at}, nil
}

// Forecast simulates the rollout. Finding its bottleneck takes longer.
func (p *Prospect) Forecast(ctx context.Context, assumed forecast.Assumptions, bottleneck bool) (*forecast.Result, error) {
	assumed.PastUpdate = p.UpdateTime
	switch {
	case p.State == nil:
		return forecast.Empty(p.At), nil
	case bottleneck:
		return forecast.Run(ctx, p.View, p.State, assumed, p.At)
	}
	return forecast.Simulate(ctx, p.View, p.State, assumed, p.At)
}

// ForecastJob simulates a job on a live cluster, without looking for its bottleneck.
func ForecastJob(ctx context.Context, c *cluster.Cluster, job runner.Job, assumed forecast.Assumptions) (*forecast.Result, error) {
	prospect, err := Look(ctx, c, &job)
	if err != nil {
		return nil, err
	}
	return prospect.Forecast(ctx, assumed, false)
}
