package inventory

import (
	"errors"
	"strings"
)

// word is one word of a host line, unquoted, with its extent in the line.
type word struct {
	text       string
	start, end int
}

// splitWords splits as Python's shlex does, where a # outside quotes ends the line even inside a word.
// The libraries for this give no offsets, which a rewrite needs.
func splitWords(line string) ([]word, error) {
	var words []word
	for i := 0; i < len(line) && line[i] != '#'; {
		if line[i] == ' ' || line[i] == '\t' {
			i++
			continue
		}
		w, err := scanWord(line, i)
		if err != nil {
			return nil, err
		}
		words, i = append(words, w), w.end
	}
	return words, nil
}

func scanWord(line string, start int) (word, error) {
	var text strings.Builder
	var quote byte
	i := start
	for ; i < len(line); i++ {
		c := line[i]
		switch {
		case quote == 0 && (c == ' ' || c == '\t' || c == '#'):
			return word{text.String(), start, i}, nil
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'':
			if i++; i == len(line) {
				return word{}, errors.New("the line ends in a backslash, but a value cannot go on in the next line; join the lines")
			}
			if quote != 0 && line[i] != '"' && line[i] != '\\' {
				text.WriteByte(c)
			}
			text.WriteByte(line[i])
		default:
			text.WriteByte(c)
		}
	}
	if quote != 0 {
		return word{}, errors.New("a quote is not closed, and a value cannot go on in the next line; close it on this one")
	}
	return word{text.String(), start, i}, nil
}

// quoteWord returns what splitWords reads as text.
func quoteWord(text string) string {
	// After an IPv6 address in brackets, a bare list would make the line look like a header.
	isList := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	if !strings.ContainsAny(text, " \t#'\"\\") && !isList {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
