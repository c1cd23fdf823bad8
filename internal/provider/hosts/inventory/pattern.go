package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// pattern is a host name that may hold ranges and end in a port, such as web[01:03]:2222.
type pattern struct {
	text string
	// Each range follows its own fixed text; tail follows the last.
	ranges []hostRange
	tail   string
	port   string
	count  int
}

type hostRange struct {
	before             string
	first, step, count int
	width              int
	letters            bool
}

const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	errTooManyHosts = fmt.Errorf("the inventory expands to more than %d hosts; check the ranges", MaxHosts)

	wellFormedRange = regexp.MustCompile(`\[(?:[a-zA-Z]:[a-zA-Z]|[0-9]+:[0-9]+)(?::[0-9]+)?\]`)
	hexRange        = regexp.MustCompile(`\[[[:xdigit:]]+:[[:xdigit:]]+(?::[0-9]+)?\]`)
	hostLabel       = regexp.MustCompile(`^(?:[\pL\pN_][\pL\pN_-]*)?[\pL\pN]$`)
)

func parsePattern(text string) (pattern, error) {
	p := pattern{text: text, count: 1}
	switch {
	case strings.TrimSpace(text) == "":
		return p, errors.New("a host has no name; give it one")
	case len(text) > maxPatternBytes:
		return p, fmt.Errorf("a host's name is longer than %d bytes; check that this is an inventory", maxPatternBytes)
	case strings.ContainsRune(text, 0):
		return p, errors.New("the line holds NUL bytes; save the file as UTF-8")
	}
	p.tail, p.port = splitPort(text)
	for strings.Contains(p.tail, "[") {
		before, rest, _ := strings.Cut(p.tail, "[")
		bounds, after, closed := strings.Cut(rest, "]")
		if !closed || strings.Contains(before, "]") {
			return p, fmt.Errorf("the brackets of %s do not pair up; write a range like web[1:3]", text)
		}
		r, err := parseRange(bounds)
		if err != nil {
			return p, fmt.Errorf("range [%s] of %s: %w", bounds, text, err)
		}
		if r.count > MaxHosts || int64(p.count)*int64(r.count) > MaxHosts {
			return p, errTooManyHosts
		}
		r.before = before
		p.ranges, p.tail, p.count = append(p.ranges, r), after, p.count*r.count
	}
	return p, nil
}

// splitPort takes a port only off a well-formed address. Anything else is a name, colons and all.
func splitPort(text string) (address, port string) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 || !isDigits(text[colon+1:]) {
		return text, ""
	}
	address, port = text[:colon], cmp.Or(strings.TrimLeft(text[colon+1:], "0"), "0")
	if len(address) > 2 && address[0] == '[' && address[len(address)-1] == ']' {
		address = address[1 : len(address)-1]
		if ip, err := netip.ParseAddr(hexRange.ReplaceAllString(address, "0")); err == nil && ip.Zone() == "" {
			return address, port
		}
	}
	for label := range strings.SplitSeq(wellFormedRange.ReplaceAllString(address, "0"), ".") {
		if !hostLabel.MatchString(label) {
			return text, ""
		}
	}
	if port == "0" {
		return address, ""
	}
	return address, port
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func parseRange(text string) (hostRange, error) {
	bounds := strings.Split(text, ":")
	if len(bounds) < 2 || len(bounds) > 3 || bounds[1] == "" {
		return hostRange{}, errors.New("write it as [first:last] or [first:last:step]; an IPv6 address takes brackets only before a port")
	}
	from, to := cmp.Or(bounds[0], "0"), bounds[1]
	r := hostRange{step: 1}
	var err error
	if len(bounds) == 3 {
		if r.step, err = strconv.Atoi(bounds[2]); err != nil || r.step < 1 {
			return r, errors.New("the step must be a number of 1 or more")
		}
	}
	if len(from) > 1 && from[0] == '0' {
		if r.width = len(from); len(to) != r.width {
			return r, errors.New("with a leading zero, both ends need as many digits, as in [001:100]")
		}
	}
	var last int
	switch {
	case len(from) == 1 && len(to) == 1 && strings.Contains(alphabet, from) && strings.Contains(alphabet, to):
		if r.letters, r.first, last = true, strings.Index(alphabet, from), strings.Index(alphabet, to); r.first > last {
			return r, errors.New("letters run from a to z and then from A to Z; swap the ends")
		}
	case isDigits(from) && isDigits(to):
		if len(from) > 18 || len(to) > 18 {
			return r, errTooManyHosts
		}
		r.first, _ = strconv.Atoi(from)
		last, _ = strconv.Atoi(to)
	default:
		return r, errors.New("both ends must be numbers, or both single letters")
	}
	if last >= r.first {
		r.count = (last-r.first)/r.step + 1
	}
	return r, nil
}

func (r hostRange) item(i int) string {
	n := r.first + i*r.step
	if r.letters {
		return alphabet[n : n+1]
	}
	digits := strconv.Itoa(n)
	return strings.Repeat("0", max(r.width-len(digits), 0)) + digits
}

// name returns the i-th host. The last range runs fastest.
func (p pattern) name(i int) string { return expand(p.ranges, i) + p.tail }

func expand(ranges []hostRange, i int) string {
	if len(ranges) == 0 {
		return ""
	}
	last := ranges[len(ranges)-1]
	return expand(ranges[:len(ranges)-1], i/last.count) + last.before + last.item(i%last.count)
}

// cover returns patterns for the hosts from the index first up to, but without, end. One whose plain
// spelling is taken keeps its brackets and step.
func (p pattern) cover(first, end int, withPort bool, taken func(string) bool) []string {
	if first == 0 && end == p.count && (withPort || p.port == "") {
		return []string{p.text}
	}
	finish := func(text string) string {
		switch {
		case !withPort || p.port == "":
			return text
		case strings.Contains(p.name(0), ":"):
			text = "[" + text + "]"
		}
		return text + ":" + p.port
	}
	if len(p.ranges) == 0 {
		return []string{finish(p.tail)}
	}
	var texts []string
	for outer, r := p.ranges[:len(p.ranges)-1], p.ranges[len(p.ranges)-1]; first < end; {
		count := min(end-first, r.count-first%r.count)
		stretch := func(step string) string {
			return finish(expand(outer, first/r.count) + r.before + "[" + r.item(first%r.count) + ":" + r.item(first%r.count+count-1) + step + "]" + p.tail)
		}
		text := stretch("")
		if count == 1 {
			text = finish(p.name(first))
		}
		if taken(text) || count > 1 && r.step > 1 {
			text = stretch(":" + strconv.Itoa(r.step))
		}
		texts, first = append(texts, text), first+count
	}
	return texts
}
