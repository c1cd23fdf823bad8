package surface_test

import (
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// kubeadm is not among them: it is part of Kubernetes, and any cluster may be upgraded with it.
var vendor = regexp.MustCompile(`(?i)ibm|hypershift|ionos|crossplane|\baws|(?-i:[a-z]AWS)|ec2|capacity.?block|portworx|openshift|\bokd|ansible|azure|amazon|google\.com|karpenter|\b[eag]k[se]\b`)

// vendorLines returns the lines of a Go file that name a vendor outside a comment.
func vendorLines(name string, source []byte) (lines []string) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile(name, -1, len(source))
	s.Init(file, source, nil, 0)
	for {
		at, kind, text := s.Scan()
		if kind == token.EOF {
			return slices.Compact(lines)
		}
		if vendor.MatchString(text) {
			lines = append(lines, fmt.Sprintf("%s:%d", name, file.Line(at)))
		}
	}
}

func TestVendorsAreNamedInTheirOwnFolders(t *testing.T) {
	const allowed = 30
	if got := vendorLines("x.go", []byte("// IBM\nvar a = spec.IONOS + \"AWS\"\nvar laws int\n")); !slices.Equal(got, []string{"x.go:2"}) {
		t.Fatalf("the check finds %v in a file whose second line names vendors", got)
	}
	var lines []string
	root := os.DirFS("../../internal")
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == "provider":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, path)
		lines = append(lines, vendorLines(path, source)...)
		return err
	})
	if t.Logf("%d lines: %v", len(lines), lines); err != nil || len(lines) > allowed {
		t.Errorf("%d lines of internal/ outside provider/ name a vendor, and %d may (%v)", len(lines), allowed, err)
	}
}
