package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/runner"
)

// flushLimit is how long a command that has ended waits for its last notifications.
const flushLimit = 2 * time.Second

// caller is this command, whose secrets are its variables.
func (a *App) caller() runner.Caller {
	return runner.Caller{
		Sender: &a.sender,
		Secret: func(name string) (string, error) {
			if value := strings.TrimSpace(os.Getenv(name)); value != "" {
				return value, nil
			}
			return "", fmt.Errorf("the variable %s is not set; set it, or take it out of the policy", name)
		},
		Warn: func(text string) {
			a.late.Lock()
			defer a.late.Unlock()
			a.late.warnings = append(a.late.warnings, text)
		},
	}
}

func (a *App) flushNotifications() {
	for _, name := range a.sender.Flush(flushLimit) {
		a.Warn("the webhook in %s has not answered, and may have missed messages", name)
	}
	a.late.Lock()
	defer a.late.Unlock()
	for _, warning := range a.late.warnings {
		a.Warn("%s", warning)
	}
}
