package notify

import (
	"strings"
	"time"
	"unicode"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// Message is one event of a rollout.
type Message struct {
	Event v1alpha1.Event `json:"event"`
	// Rollout is a Rollout's name, or the id of a rollout that flags or a Pool began. Run counts a Rollout's runs.
	Rollout string `json:"rollout"`
	Run     int    `json:"run,omitempty"`
	// Summary says what happened in one line, and Details give the causes.
	Summary string    `json:"summary"`
	Details []string  `json:"details,omitempty"`
	By      string    `json:"by,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Time    time.Time `json:"time"`
}

// payload is what Slack and Mattermost show, with the fields for any other receiver.
type payload struct {
	Text    string `json:"text"`
	Version int    `json:"version"`
	Message
}

func (m Message) payload() payload {
	const shown = 10
	m.Details = m.Details[:min(len(m.Details), shown)]
	lines := []string{"Poolwright: " + string(m.Event), "```", inert(m.Summary)}
	for _, detail := range m.Details {
		lines = append(lines, inert(detail))
	}
	if m.Reason != "" {
		lines = append(lines, inert("Reason: "+m.Reason))
	}
	return payload{strings.Join(append(lines, "```"), "\n"), 1, m}
}

// inert makes a line safe inside a code block. Mattermost shows Slack's escapes there as they are, so
// the characters that end the block, or begin a link or a mention, give way to others that look alike.
func inert(line string) string {
	const longest = 350
	if runes := []rune(line); len(runes) > longest {
		line = string(runes[:longest]) + "…"
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '`':
			return '\''
		case r == '<':
			return '‹'
		case r == '>':
			return '›'
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return ' '
		}
		return r
	}, line)
}
