package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxInputBytes = 16 << 20
	maxProblems   = 1000
)

// reader holds what one call has read so far.
type reader struct {
	stdin    io.Reader
	schema   *schema
	rules    *ruleRunner
	bounds   bounds
	bytes    int
	files    map[string]bool
	declared map[string]Position
	objects  int
	set      Set
	problems Problems
	// converting passes over the kinds that are no pool.
	converting bool
	crossplane crossplaneInput
}

func newReader(stdin io.Reader) (*reader, error) {
	pool, err := poolSchema()
	if err != nil {
		return nil, err
	}
	rules, err := newRuleRunner()
	if err != nil {
		return nil, err
	}
	return &reader{stdin: stdin, schema: pool, rules: rules, files: map[string]bool{}, declared: map[string]Position{}, crossplane: newCrossplaneInput()}, nil
}

func (r *reader) report(p Problem) {
	if len(r.problems) == maxProblems {
		p = Problem{Position: Position{File: p.File}, Message: fmt.Sprintf("stopped after %d errors; fix those and run again", maxProblems)}
	}
	if len(r.problems) <= maxProblems {
		r.problems = append(r.problems, p)
	}
}

// exhausted reports whether a limit has been passed, so that reading on would serve nobody.
func (r *reader) exhausted() bool {
	return len(r.problems) > maxProblems || r.bytes > maxInputBytes
}

func (r *reader) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	return r.problems
}

func (r *reader) readPath(path string, take func(document)) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		r.readFile(path, take)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		r.report(unreadable(path, err))
		return
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		extension := strings.ToLower(filepath.Ext(e.Name()))
		// Editors and archivers leave hidden files such as .#pool.yaml and ._pool.yaml.
		return e.IsDir() || strings.HasPrefix(e.Name(), ".") || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
	})
	if len(entries) == 0 {
		r.report(Problem{Position: Position{File: path}, Message: "the folder has no .yaml, .yml or .json file; name each subfolder with its own -f"})
	}
	for _, entry := range entries {
		r.readFile(filepath.Join(path, entry.Name()), take)
	}
}

func (r *reader) readFile(path string, take func(document)) {
	if r.exhausted() || r.files[filepath.Clean(path)] {
		return
	}
	r.files[filepath.Clean(path)] = true
	name := displayName(path)
	data, err := r.load(path)
	if err != nil {
		r.report(unreadable(name, err))
		return
	}
	if r.bytes += len(data); r.bytes > maxInputBytes {
		r.report(Problem{Position: Position{File: name}, Message: "the input is larger than 16 MiB; pass only the files that hold Pools, or fewer at a time"})
		return
	}
	first := len(r.problems)
	r.parse(name, data, take)
	slices.SortStableFunc(r.problems[first:min(len(r.problems), maxProblems)], func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

func (r *reader) load(path string) ([]byte, error) {
	in := r.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	return io.ReadAll(io.LimitReader(in, int64(maxInputBytes-r.bytes+1)))
}

func (r *reader) parse(name string, data []byte, take func(document)) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for !r.exhausted() {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			r.report(malformed(name, err))
			return
		}
		if line, err := r.bounds.check(&node); err != nil {
			r.report(Problem{Position: Position{name, line}, Message: err.Error()})
			return
		}
		if root := resolve(node.Content[0]); !isNull(root) {
			take(document{reader: r, file: name, root: root})
		}
	}
}

// checkValue reads a value back from its JSON. Its problems have no position, as it has no file.
func checkValue(value any, take func(*reader, document)) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	r, err := newReader(nil)
	if err != nil {
		return err
	}
	r.parse("", data, func(doc document) { take(r, doc) })
	for i := range r.problems {
		r.problems[i].Position = Position{}
	}
	return r.err()
}

func displayName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

func unreadable(name string, err error) Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problem{Position: Position{File: name}, Message: err.Error() + "; check the path"}
}
