// Package snapshot saves a cluster's View in a file, and reads one back from such a file or from
// the saved output of kubectl get.
package snapshot

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

// Snapshot is a cluster at one moment.
type Snapshot struct {
	View *view.View
	// Taken is, for the output of kubectl, the latest time that it mentions.
	Taken time.Time
	// Cluster is the API server's address; kubectl's output does not give it.
	Cluster string
	// UpdateTime is the mean time that earlier rollouts took to update a node; 0 if unknown.
	UpdateTime time.Duration
}

// saveAgain is the remedy for most faults in a file.
const saveAgain = "save it again with poolwright snapshot, or with kubectl get nodes,pods,pdb -A -o json"

var errTruncated = errors.New("the file is truncated")

// Read reads a file that Write wrote, or the YAML or JSON of kubectl get. It holds only a few
// objects at a time, besides the View. Errors begin with name.
func Read(r io.Reader, name string) (*Snapshot, error) {
	return read(r, name, maxBytes)
}

func read(r io.Reader, name string, limit int64) (*Snapshot, error) {
	snapshot, err := decode(r, limit)
	if err == nil {
		snapshot.View.Offline = true
		return snapshot, nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errTruncated
	}
	if _, advised := errors.AsType[errorWithRemedy](err); advised {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return nil, fmt.Errorf("%s: %w; %s", name, err, saveAgain)
}

// errorWithRemedy is an error that gives a remedy of its own.
type errorWithRemedy string

func (e errorWithRemedy) Error() string { return string(e) }

func decode(r io.Reader, limit int64) (*Snapshot, error) {
	text, err := openText(r, limit)
	if err != nil {
		return nil, err
	}
	c := &contents{dump: &dump{view: view.New(), seen: map[string]bool{}}}
	c.objects = &pipeline{use: c.dump.add}
	if startsAsJSON(text) {
		err = c.readJSON(text)
	} else {
		err = c.readYAML(text)
	}
	// A fault in an object comes earlier in the file than one that the splitter has just met.
	if earlier := c.objects.finish(); earlier != nil {
		return nil, earlier
	}
	switch {
	case err != nil:
		return nil, err
	case c.saved == nil:
		return c.dump.snapshot()
	case len(c.dump.seen) > 0:
		return nil, errSeveral
	}
	return c.saved, nil
}

const errSeveral = errorWithRemedy("the file holds a snapshot and something more; keep each snapshot in a file of its own")

// contents is what a file has held so far.
type contents struct {
	// saved is set by a file of our own format, and dump is filled by kubectl's objects.
	saved   *Snapshot
	dump    *dump
	objects *pipeline
}

func startsAsJSON(text *bufio.Reader) bool {
	// A failed read fails again when the text is parsed.
	start, _ := text.Peek(text.Size())
	first := slices.IndexFunc(start, func(b byte) bool { return b > ' ' })
	return first >= 0 && (start[first] == '{' || start[first] == '[')
}
