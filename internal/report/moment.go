package report

import "time"

// Moment returns a time as people read it, with its zone.
func Moment(t time.Time) string { return t.Format("Mon 2 Jan 2006 15:04:05 MST") }
