package inventory

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Ansible reads YAML 1.1, whose plain scalars differ from those of the parser's YAML 1.2.
var (
	yamlInt   = regexp.MustCompile(`^[-+]?(?:0b[01_]+|0x[[:xdigit:]_]+|0[0-7_]*|[1-9][0-9_]*)$`)
	yamlFloat = regexp.MustCompile(`^(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?$`)
	yamlClock = regexp.MustCompile(`^[-+]?(?:[1-9][0-9_]*(?::[0-5]?[0-9])+|[0-9][0-9_]*(?::[0-5]?[0-9])+\.[0-9_]*)$`)
	yamlTime  = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)(?:[Tt]|[ \t]+)(\d\d?:\d\d:\d\d(?:\.\d+)?)[ \t]*(Z|[-+]\d\d:\d\d)?$`)
)

func plainScalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return floatValue(math.Inf(1))
	case "-.inf", "-.Inf", "-.INF":
		return floatValue(math.Inf(-1))
	case ".nan", ".NaN", ".NAN":
		return floatValue(math.NaN())
	}
	switch {
	case !strings.ContainsAny(text[:1], "+-.0123456789"):
	case yamlInt.MatchString(text):
		if n, ok := parseInt(text); ok {
			return n
		}
	case yamlFloat.MatchString(text):
		return parseFloat(text)
	case yamlClock.MatchString(text):
		return baseSixty(text)
	case yamlTime.MatchString(text):
		return isoTime(text)
	}
	return text
}

func baseSixty(text string) any {
	var sum float64
	for part := range strings.SplitSeq(strings.ReplaceAll(strings.TrimLeft(text, "+-"), "_", ""), ":") {
		digit, _ := strconv.ParseFloat(part, 64) // The pattern has checked it.
		sum = sum*60 + digit
	}
	if text[0] == '-' {
		sum = -sum
	}
	if n, ok := parseInt(strconv.FormatFloat(sum, 'f', 0, 64)); ok && !strings.Contains(text, ".") {
		return n
	}
	return floatValue(sum)
}

func isoTime(text string) string {
	parts := yamlTime.FindStringSubmatch(text)
	moment, err := time.Parse("2006-1-2 15:04:05", parts[1]+" "+parts[2])
	if err != nil {
		return text
	}
	layout := "2006-01-02T15:04:05"
	if moment.Nanosecond() >= 1000 {
		layout += ".000000"
	}
	return moment.Format(layout) + strings.Replace(parts[3], "Z", "+00:00", 1)
}
