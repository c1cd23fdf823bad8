package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/view"
)

// silenceLimit is how many turns in a row a provider may fail to answer.
const silenceLimit = 20

// follow takes turns, for a front end that can wait, until one is done, or hands out a drain, a purchase or a join.
func (e *Engine) follow(ctx context.Context, s *site, board *board, advance func(context.Context, *view.View) (Turn, error)) (Turn, error) {
	current, stop, err := s.watch(ctx)
	if err != nil {
		return Turn{}, board.stopped(ctx, err)
	}
	defer stop()
	lastAction, silent := time.Now(), 0
	for {
		var turn Turn
		v, err := s.currentView(ctx, current())
		if err == nil {
			turn, err = advance(ctx, v)
		}
		for _, note := range turn.Notes {
			board.sink.Note(note)
		}
		switch silent++; {
		case err == nil:
			silent = 0
			board.show(turn.Status)
		case v == nil && ctx.Err() == nil:
			silent = 0
			board.wait(fmt.Sprintf("the cluster to answer (%v)", err))
		case errors.Is(err, pool.ErrUnsettled) && ctx.Err() == nil && silent < silenceLimit:
			board.wait(fmt.Sprintf("the provider to answer (%v)", err))
		default:
			return turn, board.stopped(ctx, err)
		}
		if turn.Done || turn.Drain != nil || turn.Buy != nil || turn.Join != nil {
			return turn, nil
		}
		if turn.Again {
			lastAction = time.Now()
			continue
		}
		// Machines take many minutes, so the longer the wait, the rarer the question.
		select {
		case <-time.After(min(max(time.Since(lastAction)/20, e.pollEvery()), 10*e.pollEvery())):
		case <-ctx.Done():
			return turn, board.stopped(ctx, ctx.Err())
		}
	}
}

// board shows turns, and remembers what a single turn cannot know.
type board struct {
	sink    progress.Sink
	status  progress.Status
	waiting string
	// stirred holds the rows that have had something to wait for. The others are not shown.
	stirred map[string]bool
}

func newBoard(sink progress.Sink) *board { return &board{sink: sink, stirred: map[string]bool{}} }

func (b *board) show(status progress.Status) {
	b.waiting = status.Waiting
	var rows []progress.Row
	for _, row := range status.Rows {
		if b.stirred[row.Name] = b.stirred[row.Name] || row.State != progress.Done; !b.stirred[row.Name] {
			continue
		}
		row.Since = time.Now()
		if i := slices.IndexFunc(b.status.Rows, func(r progress.Row) bool { return r.Name == row.Name && r.Phase == row.Phase }); i >= 0 {
			row.Since = b.status.Rows[i].Since
		}
		// What a row says need not be said again below it. A provider's reasons, in brackets, say more.
		if subject, _, _ := strings.Cut(status.Waiting, " ("); strings.Contains(subject, row.Name) || row.Waiting == status.Waiting {
			status.Waiting = ""
		}
		rows = append(rows, row)
	}
	for _, row := range b.status.Rows {
		if !slices.ContainsFunc(status.Rows, func(r progress.Row) bool { return r.Name == row.Name }) {
			rows = append(rows, progress.Row{Name: row.Name, Phase: "deleted", State: progress.Done})
		}
	}
	if status.Rows = rows; status.Waiting != "" {
		status.Waiting = "waiting for " + status.Waiting
	}
	if len(rows) > 0 || status.Waiting != "" || b.status.Title != "" {
		b.status = status
		b.sink.Update(status)
	}
}

func (b *board) wait(waiting string) {
	b.waiting, b.status.Waiting = waiting, "waiting for "+waiting
	b.sink.Update(b.status)
}

// stopped explains an error that the end of ctx caused.
func (b *board) stopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	cause := "interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "timed out"
	}
	if b.waiting != "" {
		cause += " waiting for " + b.waiting
	}
	return errors.New(cause + "; run the same command again to go on")
}

func rowsOf(readiness pool.Readiness) []progress.Row {
	var rows []progress.Row
	for _, m := range readiness.Machines {
		row := progress.Row{Name: cmp.Or(m.Name, m.ID), Phase: "starting", State: progress.Active, Waiting: m.Waiting}
		switch {
		case m.Waiting == "":
			row.Phase, row.State = "usable", progress.Done
		case m.State == view.MachineFailed:
			row.Phase, row.State, row.Waiting = "failed", progress.Troubled, m.Status
		case m.Leaving:
			row.Phase, row.Waiting = "deleting", ""
		case m.State == view.MachineBusy:
			row.Waiting = "the provider: " + m.Status
		default:
			row.Phase = "verifying"
		}
		rows = append(rows, row)
	}
	return rows
}
