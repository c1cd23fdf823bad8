package main

import (
	"fmt"
	"runtime"
	"strings"
)

// table is a heading and its rows.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	*t = append(*t, row)
}

// print writes Markdown whose columns also line up in a terminal.
func (t table) print() {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	for _, row := range append(table{t[0], rule}, t[1:]...) {
		for i, cell := range row {
			fmt.Printf("| %-*s ", widths[i], cell)
		}
		fmt.Println("|")
	}
}

func seconds(s float64) string { return fmt.Sprintf("%.1f s", s) }

func hardware() string {
	return fmt.Sprintf("Measured on %s/%s with %d cores.", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
}
