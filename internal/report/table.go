package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"sigs.k8s.io/yaml"
)

// Format is a value of the -o flag. The zero Format is text for people.
type Format string

// The formats.
const (
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
	// Markdown is not for every command, so Set does not take it.
	Markdown Format = "markdown"
)

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	switch format := Format(value); format {
	case Wide, JSON, YAML:
		*f = format
		return nil
	default:
		return errors.New("use json, yaml or wide")
	}
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "FORMAT" }

// IsData reports whether the format is for programs.
func (f *Format) IsData() bool { return *f == JSON || *f == YAML }

// Data writes value as JSON if that is the format, and otherwise as YAML.
func Data(w io.Writer, format Format, value any) error {
	if format == JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	data, err := yaml.Marshal(value)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Table writes rows in aligned columns, as kubectl does. An empty cell reads <none>, so that every
// line has every column.
func Table(w io.Writer, header []string, rows [][]string) {
	cells := [][]string{header}
	for _, row := range rows {
		cleaned := make([]string, len(row))
		for i, cell := range row {
			cleaned[i] = cmp.Or(Clean(cell), "<none>")
		}
		cells = append(cells, cleaned)
	}
	for _, line := range align(cells, 3) {
		fmt.Fprintln(w, line)
	}
}

// align pads cells, which may be painted, into columns that stand gap apart.
func align(rows [][]string, gap int) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(pad(cell, widths[i]+gap))
		}
		lines[r] = strings.TrimRight(line.String(), " ")
	}
	return lines
}
