package inventory

import (
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const pythonDigits = `[0-9](?:_?[0-9])*`

var (
	pythonFloat = regexp.MustCompile(strings.ReplaceAll(`^(?:(?:D\.(?:D)?|\.D)(?:[eE][-+]?D)?|D[eE][-+]?D)`, "D", pythonDigits))
	pythonInt   = regexp.MustCompile(`^(?:0[xX](?:_?[[:xdigit:]])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+|[1-9](?:_?[0-9])*|0(?:_?0)*)`)
)

func (l *literal) number() (any, bool) {
	sign := ""
	if l.take('-') {
		sign = "-"
	} else {
		l.take('+')
	}
	l.peek()
	if text := pythonFloat.FindString(l.rest); text != "" {
		l.rest = l.rest[len(text):]
		return parseFloat(sign + text), true
	}
	text := pythonInt.FindString(l.rest)
	l.rest = l.rest[len(text):]
	return parseInt(sign + text)
}

// parseInt reads any size, in the base that the prefix names.
func parseInt(text string) (json.Number, bool) {
	if len(text) > maxDigits {
		return "", false
	}
	n, ok := new(big.Int).SetString(strings.ReplaceAll(text, "_", ""), 0)
	if !ok {
		return "", false
	}
	return json.Number(n.String()), true
}

func parseFloat(text string) any {
	f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // Out of range is infinite, as in Python.
	return floatValue(f)
}

// floatValue spells a number as Python prints it. JSON has no infinity, so that becomes text.
func floatValue(f float64) any {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	case f == math.Trunc(f):
		return json.Number(strconv.FormatFloat(f, 'f', 1, 64))
	}
	return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
}
