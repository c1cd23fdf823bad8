package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"poolwright.dev/poolwright/internal/report"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func canRedraw(out io.Writer) bool {
	if !isTerminal(out) || os.Getenv("TERM") == "dumb" {
		return false
	}
	// Some CI systems allot a terminal of no size.
	width, height, err := term.GetSize(int(out.(*os.File).Fd()))
	return err == nil && width > 0 && height > 0
}

// StyleOf returns the colours that a stream takes.
func StyleOf(out io.Writer) report.Style {
	return report.Style{Color: canRedraw(out) && os.Getenv("NO_COLOR") == ""}
}

// Interactive reports whether a person can see a question and answer it.
func (a *App) Interactive() bool { return isTerminal(a.In) && isTerminal(a.Err) }

// display returns where progress goes. Close it before printing anything else.
func (a *App) display() report.Display {
	if canRedraw(a.Err) {
		return report.NewLive(a.Err, StyleOf(a.Err))
	}
	return report.NewLines(a.Err, time.Now)
}

// Confirm returns nil if the change, such as "Roll 3 nodes on cluster prod", may be made.
func (a *App) Confirm(yes bool, change string) error {
	switch {
	case yes:
		return nil
	case !a.Interactive():
		return fmt.Errorf("there is no terminal to ask %q, so nothing was changed; pass --yes to go ahead", change+"?")
	case !report.Confirm(a.In, a.Err, change+"?"):
		return errDeclined
	}
	return nil
}

// ConfirmPurchase returns nil if a purchase, such as "Buy a block for 283.20 USD", may be made.
// Only --buy or a person agrees to one; --yes does not.
func (a *App) ConfirmPurchase(buy bool, purchase string) error {
	if !buy && !a.Interactive() {
		return fmt.Errorf("there is no terminal to ask %q, so nothing was bought or changed; pass --buy to go ahead", purchase+"?")
	}
	return a.Confirm(buy, purchase)
}

var errDeclined = errors.New("cancelled; nothing was changed")

// Warn writes a warning to stderr.
func (a *App) Warn(format string, args ...any) {
	fmt.Fprintln(a.Err, StyleOf(a.Err).Notice("warning:"), report.Clean(fmt.Sprintf(format, args...)))
}
