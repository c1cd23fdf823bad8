package simhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing/fstest"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// process is a program's surroundings.
type process struct {
	*Host
	user           string
	stdin          io.Reader
	stdout, stderr io.Writer
	env            []string
}

// interpret runs a script whose programs and files are the host's, and never this machine's.
func (p process) interpret(ctx context.Context, script string, args []string) int {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "sh")
	if err != nil {
		return p.complain("%v", err)
	}
	runner, err := interp.New(
		interp.Params(append([]string{"--"}, args...)...), interp.Dir("/"), interp.Env(expand.ListEnviron(p.env...)),
		interp.StdIO(p.stdin, p.stdout, p.stderr), interp.OpenHandler(p.open),
		interp.StatHandler(p.stat),
		interp.ReadDirHandler2(func(context.Context, string) ([]fs.DirEntry, error) { return nil, fs.ErrNotExist }),
		interp.CallHandler(func(_ context.Context, args []string) ([]string, error) {
			// The interpreter lacks these, and no program here looks at modes or exported variables.
			if args[0] == "umask" || args[0] == "export" {
				return []string{"true"}, nil
			}
			// Its own would look at this machine's programs.
			if args[0] == "command" {
				return []string{"which", args[len(args)-1]}, nil
			}
			return args, nil
		}),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, args []string) error {
				streams, child := interp.HandlerCtx(ctx), p
				child.stdin, child.stdout, child.stderr = streams.Stdin, streams.Stdout, streams.Stderr
				if status := child.exec(ctx, args); status != 0 {
					return interp.ExitStatus(status)
				}
				return nil
			}
		}),
	)
	if err == nil {
		err = runner.Run(ctx, file)
	}
	if status, exited := errors.AsType[interp.ExitStatus](err); exited || err == nil {
		return int(status)
	}
	return p.complain("%v", err)
}

func (p process) complain(format string, args ...any) int {
	fmt.Fprintf(p.stderr, format+"\n", args...)
	return 1
}

func (p process) stat(_ context.Context, path string, _ bool) (fs.FileInfo, error) {
	if _, exists := p.State().Files[path]; !exists {
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{"file": {}}.Stat("file")
}

func (p process) open(_ context.Context, path string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
	text, exists := p.State().Files[path]
	switch {
	case path == os.DevNull:
	case flag&os.O_TRUNC != 0:
		p.Edit(func(s *State) { s.Files[path] = "" })
	case !exists && flag&os.O_CREATE == 0:
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return openFile{strings.NewReader(text), p.Host, path}, nil
}

type openFile struct {
	io.Reader
	host *Host
	path string
}

func (f openFile) Write(data []byte) (int, error) {
	if f.path != os.DevNull {
		f.host.Edit(func(s *State) { s.Files[f.path] += string(data) })
	}
	return len(data), nil
}

func (openFile) Close() error { return nil }
