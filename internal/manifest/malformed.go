package manifest

import (
	"regexp"
	"strconv"
	"strings"
)

// malformed turns the parser's error, which carries its line only as text, into a Problem.
func malformed(file string, err error) Problem {
	position := Position{File: file}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(cause); match != nil {
		position.Line, _ = strconv.Atoi(match[1])
		cause = match[2]
	}
	mentions := func(words string) bool { return strings.Contains(cause, words) }
	remedy := "check the indentation, quotes and brackets from this line on"
	switch {
	case mentions("max depth"):
		return Problem{Position: position, Message: ErrTooDeep.Error()}
	case mentions("UTF-"), mentions("Unicode"), mentions("control characters"), mentions("surrogate"):
		remedy = "save the file as UTF-8 text"
	case mentions("tab character"), mentions("cannot start any token"):
		remedy = "indent with spaces, not tabs, and quote a value that starts with @, % or `"
	case mentions("<document start>"):
		remedy = "put a line of --- between documents, or make them the items of a List"
	case mentions("unknown anchor"):
		remedy = "define the anchor first, or quote a value that starts with *"
	}
	return Problem{Position: position, Message: "not valid YAML or JSON: " + Clip(cause) + "; " + remedy}
}
