package shell

import "strings"

// FactFunction begins a script in which "fact NAME COMMAND" reports a command's output. A fact that a host lacks is empty.
const FactFunction = `fact() { printf '\n@%s\n' "$1"; shift; "$@" 2>/dev/null; }
`

// Facts parses the output of such a script. The first fact of a name holds, so one that may quote anything comes last.
func Facts(output string) map[string]string {
	facts := map[string]string{}
	for section := range strings.SplitSeq(output, "\n@") {
		name, text, _ := strings.Cut(section, "\n")
		if _, known := facts[name]; !known {
			facts[name] = strings.TrimSpace(text)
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
