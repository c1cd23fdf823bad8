package shell

import (
	"regexp"
	"strings"
)

// FactFunction begins a script in which "fact NAME COMMAND" reports a command's output. A fact that a host lacks is empty.
const FactFunction = `fact() { printf '\n@%s\n' "$1"; shift; "$@" 2>/dev/null; }
`

var factHeading = regexp.MustCompile(`(?m)^@([a-z-]+)$`)

// Facts parses the output of such a script. The first fact of a name holds, so one that may quote anything comes last.
func Facts(output string) map[string]string {
	facts := map[string]string{}
	headings := factHeading.FindAllStringSubmatchIndex(output, -1)
	for i, at := range headings {
		name, end := output[at[2]:at[3]], len(output)
		if i+1 < len(headings) {
			end = headings[i+1][0]
		}
		if _, known := facts[name]; !known {
			facts[name] = strings.TrimSpace(output[at[1]:end])
		}
	}
	return facts
}

// Assignments reads NAME=value lines, by upper-case name.
func Assignments(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "="); found {
			values[strings.ToUpper(name)] = strings.Trim(value, `"'`)
		}
	}
	return values
}
