package witness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// Calls counts requests to the API server by verb and resource, as in "create pods/eviction".
// Discovery and other requests for no resource count as "get other".
type Calls map[string]int

// Total counts every request.
func (c Calls) Total() int {
	total := 0
	for _, n := range c {
		total += n
	}
	return total
}

// Count begins to count the requests in an audit log, and returns the way to read the count so far.
func Count(path string) (func() (Calls, error), error) {
	log, err := auditLogFromNow(path)
	return log.calls, err
}

// auditLog is the part of an API server's audit log that follows an offset. It must hold one line a request.
type auditLog struct {
	path   string
	offset int64
}

func auditLogFromNow(path string) (auditLog, error) {
	info, err := os.Stat(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return auditLog{path: path}, nil
	}
	if err != nil {
		return auditLog{}, err
	}
	return auditLog{path, info.Size()}, nil
}

func (l auditLog) calls() (Calls, error) {
	if l.path == "" {
		return nil, nil
	}
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	calls := Calls{}
	for lines := json.NewDecoder(file); lines.More(); {
		var event struct {
			Verb      string
			ObjectRef *struct{ Resource, Subresource string }
		}
		if err := lines.Decode(&event); errors.Is(err, io.ErrUnexpectedEOF) {
			break // The server is still writing this line.
		} else if err != nil {
			return nil, fmt.Errorf("read the audit log %s: %w", l.path, err)
		}
		resource := "other"
		if event.ObjectRef != nil {
			resource = path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource)
		}
		calls[event.Verb+" "+resource]++
	}
	return calls, nil
}
