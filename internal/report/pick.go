package report

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// Pick shows rows as a checklist on a terminal, and returns the indexes of those ticked. It returns
// none if the user cancels.
func Pick(ctx context.Context, in io.Reader, out io.Writer, style Style, title string, rows [][]string) ([]int, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	final, err := tea.NewProgram(newChecklist(style, title, rows), tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out),
		tea.WithColorProfile(colorprofile.ANSI)).Run()
	if err != nil {
		return nil, fmt.Errorf("showing the checklist: %w", err)
	}
	if list, ok := final.(checklist); ok && list.accepted {
		return list.picked(), nil
	}
	return nil, nil
}

type checklist struct {
	style         Style
	title         string
	lines         []string
	ticked        []bool
	cursor, top   int
	width, height int
	accepted      bool
}

func newChecklist(style Style, title string, rows [][]string) checklist {
	cells := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			cells[i] = append(cells[i], Clean(cell))
		}
	}
	return checklist{style: style, title: Clean(title), lines: align(cells, 2), ticked: make([]bool, len(rows))}
}

func (c checklist) picked() []int {
	var picked []int
	for i, ticked := range c.ticked {
		if ticked {
			picked = append(picked, i)
		}
	}
	return picked
}

// page is how many entries fit between the title and the line of keys.
func (c checklist) page() int { return max(c.height-4, 1) }

func (c checklist) Init() tea.Cmd { return nil }

func (c checklist) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		c.width, c.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		switch msg.String() {
		case "up", "k":
			c.cursor--
		case "down", "j":
			c.cursor++
		case "pgup":
			c.cursor -= c.page()
		case "pgdown":
			c.cursor += c.page()
		case "space", "x":
			c.ticked[c.cursor] = !c.ticked[c.cursor]
		case "a":
			c.ticked = slices.Repeat([]bool{slices.Contains(c.ticked, false)}, len(c.ticked))
		case "enter":
			c.accepted = true
			return c, tea.Quit
		case "q", "esc", "ctrl+c":
			return c, tea.Quit
		}
	}
	c.cursor = min(max(c.cursor, 0), len(c.lines)-1)
	c.top = min(max(c.top, c.cursor-c.page()+1), c.cursor)
	return c, nil
}

func (c checklist) View() tea.View {
	lines := []string{c.style.Bold(c.title), ""}
	for i := c.top; i < min(c.top+c.page(), len(c.lines)); i++ {
		pointer, box := "  ", "[ ] "
		if i == c.cursor {
			pointer = "> "
		}
		if c.ticked[i] {
			box = c.style.Good("[x] ")
		}
		lines = append(lines, pointer+box+c.lines[i])
	}
	lines = append(lines, "", c.style.Faint(fmt.Sprintf("%d of %d ticked   ↑↓ move   space tick   a all   enter go on   q cancel", len(c.picked()), len(c.lines))))
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, c.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}
