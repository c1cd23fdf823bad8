package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"poolwright.dev/poolwright/internal/progress"
)

const framesPerSecond = 10

// Live shows progress as a table that redraws itself, with notes scrolling away above it.
type Live struct {
	out     io.Writer
	style   Style
	program *tea.Program
	ended   chan struct{}

	mu     sync.Mutex
	status progress.Status
	notes  []string
	closed bool
}

// NewLive starts a Display on the terminal out.
func NewLive(out io.Writer, style Style) *Live {
	l := &Live{out: out, style: style, ended: make(chan struct{})}
	// With no input the terminal stays out of raw mode, so Ctrl-C remains a signal for the command.
	l.program = tea.NewProgram(liveModel{live: l}, tea.WithInput(nil), tea.WithoutSignalHandler(),
		tea.WithOutput(out), tea.WithColorProfile(colorprofile.ANSI), tea.WithFPS(3*framesPerSecond))
	go func() {
		defer close(l.ended)
		if _, err := l.program.Run(); err != nil {
			fmt.Fprintf(out, "warning: progress cannot be shown, and the work goes on: %v\n", err)
		}
	}()
	return l
}

// Update implements progress.Sink.
func (l *Live) Update(status progress.Status) {
	// The caller may go on to change its slices while a frame is drawn from them.
	status.Rows, status.Budgets, status.Clusters = slices.Clone(status.Rows), slices.Clone(status.Budgets), slices.Clone(status.Clusters)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.status = status
}

// Note implements progress.Sink.
func (l *Live) Note(note string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, timestamped(time.Now(), note))
}

// Close leaves the last notes and the last table on the screen, and gives the terminal back.
func (l *Live) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	<-l.ended
}

// take returns what there is to show, and forgets the notes.
func (l *Live) take() (status progress.Status, notes []string, closed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	notes, l.notes = l.notes, nil
	return l.status, notes, l.closed
}

type liveModel struct {
	live  *Live
	frame frame
}

func (m liveModel) Init() tea.Cmd { return nextFrame() }

func nextFrame() tea.Cmd {
	return tea.Tick(time.Second/framesPerSecond, func(now time.Time) tea.Msg { return now })
}

func (m liveModel) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.frame.width, m.frame.height = msg.Width, msg.Height
	case time.Time:
		status, notes, closed := m.live.take()
		m.frame.status, m.frame.now, m.frame.final, m.frame.style = status, msg, closed, m.live.style
		// One at a time, because the renderer can insert only as many lines as there is room for.
		var steps []tea.Cmd
		for _, note := range notes {
			for line := range strings.SplitSeq(m.frame.wrap(note), "\n") {
				steps = append(steps, tea.Println(line))
			}
		}
		if closed {
			return m, tea.Sequence(append(steps, tea.Quit)...)
		}
		return m, tea.Sequence(append(steps, nextFrame())...)
	}
	return m, nil
}

func (m liveModel) View() tea.View {
	// The empty last line is where the cursor rests, and where the terminal echoes ^C.
	return tea.NewView(strings.Join(append(m.frame.lines(), ""), "\n"))
}
