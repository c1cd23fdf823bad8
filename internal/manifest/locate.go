package manifest

import (
	"regexp"
	"strings"
)

// poolFault is how a plan words what is wrong with a Pool, or with one of its fields.
var poolFault = regexp.MustCompile(`^pool (\S+): (?:(?:spec\.)?([a-z][A-Za-z0-9.]*): )?`)

// Locate gives an error about a converted Pool the file, the line and the field of the object that
// it was converted from. It returns any other error as it is.
func (s *Set) Locate(err error) error {
	if err == nil {
		return nil
	}
	parts := poolFault.FindStringSubmatch(err.Error())
	if parts == nil || s.converted[parts[1]] == nil {
		return err
	}
	t, path := s.converted[parts[1]], "spec."+parts[2]
	problem := Problem{Position: t.From.position(t.From.Root), Message: err.Error()}
	if entry, found := Find(t.To, strings.Split(path, ".")...); found {
		problem = Problem{Position: t.From.position(entry.Key), Field: t.origin(path), Message: strings.TrimPrefix(err.Error(), parts[0])}
	}
	return located{problem, err}
}

type located struct {
	Problem
	cause error
}

func (l located) Error() string { return l.String() }
func (l located) Unwrap() error { return l.cause }
