package snapshot

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 4 << 30
	// maxObjectBytes is many times what an API server stores, as indented JSON is bulky.
	maxObjectBytes = 32 << 20
	bufferBytes    = 64 << 10
)

const errTooLarge = errorWithRemedy("the file is larger than 4 GiB; use poolwright snapshot, whose files are far smaller")

var errObjectTooLarge = fmt.Errorf("one object takes more than %d MiB, which none of Kubernetes does", maxObjectBytes>>20)

// openText returns the file as UTF-8. PowerShell saves a program's output as UTF-16.
func openText(r io.Reader, limit int64) (*bufio.Reader, error) {
	if file, ok := r.(fs.File); ok {
		info, err := file.Stat()
		switch {
		case err != nil: // The limit still holds as the file is read.
		case info.IsDir():
			return nil, errorWithRemedy("this is a folder; name a file")
		case info.Size() > limit:
			return nil, errTooLarge
		}
	}
	raw := bufio.NewReaderSize(r, bufferBytes)
	r = raw
	if magic, _ := raw.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		var err error
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	r = &limitedReader{source: r, left: limit, excess: errTooLarge}
	return bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), bufferBytes), nil
}

// limitedReader fails with excess once more than left bytes have passed.
type limitedReader struct {
	source io.Reader
	left   int64
	excess error
}

func (m *limitedReader) Read(p []byte) (int, error) {
	if m.left < 0 {
		return 0, m.excess
	}
	n, err := m.source.Read(p[:min(int64(len(p)), m.left+1)])
	if m.left -= int64(n); m.left < 0 {
		return 0, m.excess
	}
	return n, err
}
