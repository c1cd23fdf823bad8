package inventory

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// spell writes a value on one line, given how the language writes its scalars.
func spell(value any, scalar func(any) string) string {
	var parts []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			parts = append(parts, spell(item, scalar))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, scalar(key)+": "+spell(value[key], scalar))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return scalar(value)
}

var harmlessWord = regexp.MustCompile(`^[A-Za-z_][\w./-]*(?:\[[\w:]+\][\w./-]*)*$`)

func pythonScalar(value any) string {
	text, isText := value.(string)
	switch quoted := strconv.Quote(text); {
	case isText && !strings.ContainsAny(quoted, `\'`):
		return "'" + text + "'"
	case isText:
		return quoted
	}
	if text, ok := plainText(value); ok {
		return text
	}
	// INI has no way to write an encrypted value; the check that follows a rewrite sees the loss.
	return "None"
}

// iniWord returns name=value for a host's line.
func iniWord(v Variable) string {
	text, isText := v.value.(string)
	if !isText || !harmlessWord.MatchString(text) || slices.Contains([]string{"True", "False", "None"}, text) {
		text = spell(v.value, pythonScalar)
	}
	return quoteWord(v.Name) + "=" + quoteWord(text)
}

func yamlScalar(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case vaulted:
		return "!vault " + strconv.Quote(string(value))
	case verbatim:
		return "!unsafe " + strconv.Quote(string(value))
	case json.Number:
		// YAML 1.1 takes an exponent only after a point.
		if !strings.Contains(string(value), ".") {
			return strings.Replace(string(value), "e", ".0e", 1)
		}
	}
	text, _ := keyText(value)
	return text
}

// yamlKey returns a name for the start of a line.
func yamlKey(name string) string {
	if harmlessWord.MatchString(name) && plainScalar(name) == name {
		return name
	}
	return strconv.Quote(name)
}
