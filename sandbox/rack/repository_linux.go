package rack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	repositoryURL = "http://" + gateway
	// System is the suite of the packages that every host's apt knows.
	System = "system"
	// RPMs is the address of those for dnf and zypper.
	RPMs = repositoryURL + "/rpm"
)

// KubernetesSuite is where the packages of a version lie, as in Kubernetes' own repositories.
func KubernetesSuite(version string) string {
	return "core:/stable:/" + version[:strings.LastIndexByte(version, '.')] + "/deb"
}

// Repository serves real packages to the hosts over HTTP.
type Repository struct {
	// BytesPerSecond, if set, limits each download.
	BytesPerSecond atomic.Int64

	dir    string
	server *http.Server
}

// Package is one version of a package.
type Package struct {
	Name, Version string
	// Files holds the content of each absolute path.
	Files map[string][]byte
	// AfterInstall is a script for the shell. RPMs have none.
	AfterInstall string
}

func (r *Rack) serveRepository(ctx context.Context) error {
	listener, err := inNetwork(r, func() (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", gateway+":80") })
	if err != nil {
		return err
	}
	repository := &Repository{dir: filepath.Join(r.Dir, "repository")}
	repository.server, r.Repository = &http.Server{Handler: repository, ReadHeaderTimeout: time.Minute}, repository
	go func() { _ = repository.server.Serve(listener) }() // It ends with Stop.
	return repository.AddDeb(ctx, System, Package{Name: "rack", Version: "1"})
}

func (r *Repository) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	file, err := http.Dir(r.dir).Open(request.URL.Path)
	if err != nil {
		http.NotFound(reply, request)
		return
	}
	defer file.Close()
	if limit := r.BytesPerSecond.Load(); limit > 0 {
		reply = throttled{reply, request, rate.NewLimiter(rate.Limit(limit), 64<<10)}
	}
	// With no time, an index that has changed within the second is not taken for the old one.
	http.ServeContent(reply, request, "", time.Time{}, file)
}

type throttled struct {
	http.ResponseWriter
	request *http.Request
	limiter *rate.Limiter
}

func (t throttled) Write(data []byte) (int, error) {
	if err := t.limiter.WaitN(t.request.Context(), len(data)); err != nil {
		return 0, err
	}
	return t.ResponseWriter.Write(data)
}

// stage writes files into a new folder.
func (r *Repository) stage(files map[string][]byte) (string, error) {
	root, err := os.MkdirTemp(filepath.Dir(r.dir), "package-")
	if err != nil {
		return "", err
	}
	err = os.Chmod(root, 0o755) //nolint:gosec // These become a host's folders and programs.
	for name, content := range files {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755)) //nolint:gosec // As above.
	}
	return root, err
}

// AddDeb builds a package with dpkg, and adds it to a suite.
func (r *Repository) AddDeb(ctx context.Context, suite string, p Package) error {
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Rack <rack@rack.invalid>\nDescription: for the rack\n", p.Name, p.Version)
	files := map[string][]byte{"DEBIAN/control": []byte(control), "DEBIAN/postinst": []byte("#!/bin/sh\n" + p.AfterInstall + "\n")}
	maps.Copy(files, p.Files)
	root, err := r.stage(files)
	defer os.RemoveAll(root)
	folder, name := filepath.Join(r.dir, suite), p.Name+"_"+p.Version+".deb"
	if err := errors.Join(err, os.MkdirAll(folder, 0o750)); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "--build", "-Znone", root, filepath.Join(folder, name))); err != nil {
		return err
	}
	built, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	index, _ := os.ReadFile(filepath.Join(folder, "Packages")) // A new suite has none.
	index = fmt.Appendf(index, "%sFilename: ./%s\nSize: %d\nSHA256: %x\n\n", control, name, len(built), sha256.Sum256(built))
	return os.WriteFile(filepath.Join(folder, "Packages"), index, 0o600)
}

func (r *Repository) addKubernetes(ctx context.Context, version, programs string) error {
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		program, err := os.ReadFile(filepath.Join(programs, name))
		if err == nil {
			err = r.AddDeb(ctx, KubernetesSuite(version), Package{Name: name, Version: version[1:] + "-1.1", Files: map[string][]byte{"/usr/bin/" + name: program}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AddRPM builds a package with rpmbuild, and adds it to RPMs.
func (r *Repository) AddRPM(ctx context.Context, p Package) error {
	spec := fmt.Sprintf("Name: %s\nVersion: %s\nRelease: 1\nSummary: for the rack\nLicense: none\nBuildArch: noarch\nAutoReqProv: no\n%%description\n%%files\n", p.Name, p.Version)
	files := map[string][]byte{"root/.keep": nil}
	for name, content := range p.Files {
		spec, files["root"+name] = spec+name+"\n", content
	}
	files["package.spec"] = []byte(spec)
	root, err := r.stage(files)
	defer os.RemoveAll(root)
	if err != nil {
		return err
	}
	folder := filepath.Join(r.dir, "rpm")
	build := exec.CommandContext(ctx, "rpmbuild", "-bb", "--nodeps", "--buildroot", filepath.Join(root, "root"), "--define", "_topdir "+root, "--define", "_rpmdir "+folder,
		"--define", "_unpackaged_files_terminate_build 0", filepath.Join(root, "package.spec"))
	build.Env = append(os.Environ(), "HOME="+root)
	if _, err := output(build); err != nil {
		return err
	}
	_, err = output(exec.CommandContext(ctx, "createrepo_c", folder))
	return err
}
