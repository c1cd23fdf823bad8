package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"poolwright.dev/poolwright/internal/progress"
)

// Work runs a change under a progress display. The first interrupt cancels its context, so that it
// can tidy up; the second ends the program. Outside work there is nothing to tidy, and an interrupt
// ends the program as it does any other.
func (a *App) Work(ctx context.Context, timeout time.Duration, run func(context.Context, progress.Sink) error) error {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	display := a.display()
	defer display.Close()

	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer close(interrupts)
	defer signal.Stop(interrupts)
	go func() {
		if _, open := <-interrupts; !open {
			return
		}
		display.Note("interrupted: starting nothing new and tidying up; interrupt again to quit at once")
		a.interrupted.Store(true)
		cancel()
		if _, open := <-interrupts; open {
			display.Close()
			fmt.Fprintln(a.Err, "error: quit before tidying up; run the same command again to finish")
			os.Exit(ExitFailed)
		}
	}()
	return run(ctx, display)
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
