// Package programs finds or makes the programs that the sandbox runs, and
// keeps them in the user's cache folder.
package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// The versions that sandbox/tools pins, and the one taken from conda-forge.
const (
	etcdVersion       = "v3.7.0"
	kwokVersion       = "v0.8.0"
	kubernetesVersion = "v1.37.2"
	packagedVersion   = "1.34.3"
	// olderVersion is the one that real hosts are upgraded from.
	olderVersion = "1.33.4"
)

// Set holds the path of each program.
type Set struct {
	Etcd, Kwok, APIServer, ControllerManager, Scheduler, Kubectl string
}

// Find returns the programs, first making those that are not cached and saying so on progress.
func Find(ctx context.Context, progress io.Writer) (Set, error) {
	c, err := openCache("programs", progress)
	if err != nil {
		return Set{}, err
	}
	defer c.unlock()

	var set Set
	if set.Etcd, err = c.tool(ctx, "etcd", etcdVersion, "go.etcd.io/etcd/server/v3"); err != nil {
		return Set{}, err
	}
	if set.Kwok, err = c.tool(ctx, "kwok", kwokVersion, "sigs.k8s.io/kwok/cmd/kwok"); err != nil {
		return Set{}, err
	}
	packaged := c.packagedKubernetes(ctx, packagedVersion)
	for _, program := range []struct {
		name string
		path *string
	}{
		{"kube-apiserver", &set.APIServer},
		{"kube-controller-manager", &set.ControllerManager},
		{"kube-scheduler", &set.Scheduler},
		{"kubectl", &set.Kubectl},
	} {
		if packaged != "" {
			*program.path = filepath.Join(packaged, program.name)
			continue
		}
		// Unstamped, these programs call themselves v0.0.0, which clients refuse.
		stamp := "-X k8s.io/component-base/version.gitVersion=" + kubernetesVersion
		*program.path, err = c.tool(ctx, program.name, kubernetesVersion, "k8s.io/kubernetes/cmd/"+program.name, stamp)
		if err != nil {
			return Set{}, err
		}
	}
	return set, nil
}

// packagedKubernetes returns the folder of conda-forge's Kubernetes programs,
// or "" if they have to be built from source.
func (c *cache) packagedKubernetes(ctx context.Context, version string) string {
	prefix := filepath.Join(c.dir, "kubernetes-"+version)
	bin, complete := filepath.Join(prefix, "bin"), filepath.Join(prefix, ".complete")
	if exists(complete) {
		return bin
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil || exists(c.toolPath("kube-apiserver", kubernetesVersion)) {
		return ""
	}
	c.say("installing Kubernetes %s from conda-forge into %s", version, prefix)
	err = os.RemoveAll(prefix)
	if err == nil {
		err = run(ctx, c.dir, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+version, "kubernetes-client="+version)
	}
	if err == nil {
		err = os.WriteFile(complete, nil, 0o600)
	}
	if err != nil {
		c.say("building Kubernetes from source instead: %v", err)
		return ""
	}
	return bin
}

// OlderKubernetes returns the folder of the programs of the minor version before Find's.
func OlderKubernetes(ctx context.Context, progress io.Writer) (string, error) {
	c, err := openCache("programs", progress)
	if err != nil {
		return "", err
	}
	defer c.unlock()
	if folder := c.packagedKubernetes(ctx, olderVersion); folder != "" {
		return folder, nil
	}
	return "", errors.New("an upgrade needs Kubernetes " + olderVersion + " from conda-forge, and so micromamba")
}

// Poolwright builds this checkout's cmd/poolwright and returns its path.
func Poolwright(ctx context.Context, progress io.Writer) (string, error) {
	checkout, err := Checkout()
	if err != nil {
		return "", err
	}
	c, err := openCache("checkout-"+shortHash(checkout), progress)
	if err != nil {
		return "", err
	}
	defer c.unlock()

	// A stable path lets go skip the link when nothing has changed.
	path := filepath.Join(c.dir, "poolwright")
	if !exists(path) {
		c.say("building poolwright into %s", c.dir)
	}
	if raceDetected() {
		return buildRaced(ctx, checkout, path+"-race")
	}
	return path, run(ctx, checkout, "go", "build", "-ldflags=-s -w", "-o", path, "./cmd/poolwright")
}

// Checkout returns the root of the Poolwright checkout that holds the working directory.
func Checkout() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "sandbox", "tools", "go.mod")) {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is not inside a Poolwright checkout; run this from one", start)
		}
	}
}
