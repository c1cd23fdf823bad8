package inventory

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// source is a file as stored and as text.
type source struct {
	file   string
	stored []byte
	text   string
	// seal is nil unless the whole file is encrypted.
	seal *seal
	// partOf is the folder whose other files may declare the groups that this one names.
	partOf string
}

func readFile(file string) ([]byte, error) {
	at := Position{File: file}
	f, err := os.Open(file)
	if err != nil {
		return nil, fileProblem(file, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, at.Problemf("this is a folder; name a file in it")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, fileProblem(file, err)
	case len(data) > maxFileBytes:
		return nil, at.Problemf("the file is larger than %d MiB; check that it is the right one", maxFileBytes>>20)
	}
	return data, nil
}

func fileProblem(file string, err error) *Problem {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	return Position{File: file}.Problemf("%v; check the path and its permissions", err)
}

func readSource(file string, vault *Vault) (source, error) {
	stored, err := readFile(file)
	if err != nil {
		return source{}, err
	}
	return newSource(file, stored, vault)
}

func newSource(file string, stored []byte, vault *Vault) (source, error) {
	s := source{file: file, stored: stored}
	// Bytes that are not UTF-8 pass as they are, so that a rewrite keeps a Latin-1 comment.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), stored)
	if s.text = string(text); err == nil && isSealed(s.text) {
		s.text, s.seal, err = vault.open(s.text)
	}
	if err != nil {
		return s, Position{file, 1}.Problemf("%v", err)
	}
	return s, nil
}

// store returns another text in the form that this one was stored in.
func (s *source) store(text string) ([]byte, error) {
	if s.seal != nil {
		return s.seal.close(text)
	}
	for mark, form := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": encoding.Nop,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if bytes.HasPrefix(s.stored, []byte(mark)) {
			return form.NewEncoder().Bytes([]byte("\ufeff" + text))
		}
	}
	return []byte(text), nil
}
