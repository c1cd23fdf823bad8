package ec2

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// request reads a call's parameters. It keeps the first fault that it meets, and any parameter that
// nobody reads is one too.
type request struct {
	form    url.Values
	unread  url.Values
	refused *Error
}

func newRequest(form url.Values) *request { return &request{form: form, unread: maps.Clone(form)} }

func (r *request) refuse(e *Error) {
	if r.refused == nil {
		r.refused = e
	}
}

func (r *request) finish() *Error {
	if names := slices.Sorted(maps.Keys(r.unread)); len(names) > 0 {
		r.refuse(refusal("UnknownParameter", "The parameter %s is not recognized", names[0]))
	}
	return r.refused
}

func (r *request) text(name string) string {
	delete(r.unread, name)
	return r.form.Get(name)
}

func (r *request) require(names ...string) {
	for _, name := range names {
		if r.form.Get(name) == "" {
			r.refuse(refusal("MissingParameter", "The request must contain the parameter %s", name))
		}
	}
}

// number returns 0 for a parameter that is absent.
func (r *request) number(name string, least, most int) int {
	n, err := strconv.Atoi(r.text(name))
	if r.form.Has(name) && (err != nil || n < least || n > most) {
		r.refuse(invalidValue("Value (%s) for parameter %s is invalid.", r.text(name), name))
	}
	return n
}

// duration reads hours that make whole days up to 14, or whole weeks up to 182 days.
func (r *request) duration(name string) time.Duration {
	hours := r.number(name, 24, 182*24)
	if hours%24 != 0 || hours > 14*24 && hours%(7*24) != 0 {
		r.refuse(invalidValue("The duration of %d hours is not valid.", hours))
	}
	return time.Duration(hours) * time.Hour
}

func (r *request) moment(name string) time.Time {
	t, err := time.Parse(time.RFC3339, r.text(name))
	if r.form.Has(name) && err != nil {
		r.refuse(invalidValue("Value (%s) for parameter %s is invalid.", r.text(name), name))
	}
	return t
}

// entries returns the names of a list's entries, such as Filter.1, for as long as each has a member.
func (r *request) entries(list, member string) (names []string) {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.%d", list, n)
		if !r.form.Has(name + member) {
			return names
		}
		names = append(names, name)
	}
}

func (r *request) list(name string) (values []string) {
	for _, entry := range r.entries(name, "") {
		values = append(values, r.text(entry))
	}
	return values
}
