package inventory

import (
	"fmt"

	"poolwright.dev/poolwright/internal/manifest"
)

// Position is a line of a file. Line 0 stands for the whole file.
type Position manifest.Position

func (p Position) String() string { return manifest.Position(p).String() }

// Problem is a fault at a line. It never quotes a variable's value, which may be a password.
type Problem struct {
	Position
	Message string `json:"message"`
}

func (p *Problem) Error() string { return p.String() + ": " + p.Message }

// Problemf returns a Problem at this position.
func (p Position) Problemf(format string, args ...any) *Problem {
	return &Problem{p, fmt.Sprintf(format, args...)}
}

// HasLine reports whether the text begins with a file and a line.
func (p *Problem) HasLine() bool { return p.Line > 0 }
