package snapshot

import (
	"fmt"
	"runtime"
)

// maxDecoders bounds the objects held at once. The splitter cannot feed more.
const maxDecoders = 8

// rawObject is the text of one object.
type rawObject struct {
	text []byte
	// line is where the object starts in a YAML file; 0 for JSON.
	line int
	// kind is that of an object that states none, if its list tells.
	kind string
}

// pipeline decodes objects on several cores, and hands them over in the order of the file.
type pipeline struct {
	use     func(*typedObject)
	pending []chan decoded
	err     error
}

type decoded struct {
	object *typedObject
	err    error
}

// send returns the first error among the objects that have been decoded so far.
func (p *pipeline) send(text rawObject) error {
	if len(p.pending) >= 2*min(runtime.GOMAXPROCS(0), maxDecoders) {
		p.receive()
	}
	if p.err != nil {
		return p.err
	}
	result := make(chan decoded, 1)
	p.pending = append(p.pending, result)
	go func() {
		object, err := text.decode()
		result <- decoded{object, err}
	}()
	return nil
}

func (p *pipeline) receive() {
	result := <-p.pending[0]
	if p.pending = p.pending[1:]; p.err == nil {
		p.err = result.err
	}
	if p.err == nil && result.object != nil {
		p.use(result.object)
	}
}

func (p *pipeline) finish() error {
	for len(p.pending) > 0 {
		p.receive()
	}
	return p.err
}

func (p rawObject) decode() (*typedObject, error) {
	if p.line == 0 {
		return decodeObject(p.text, p.kind)
	}
	text, err := p.asJSON()
	if err != nil {
		return nil, err
	}
	object, err := decodeObject(text, p.kind)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", p.line, err)
	}
	return object, nil
}
