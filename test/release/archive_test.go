//go:build release

package release_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
)

const archives = "dist/poolwright_*_linux_amd64.tar.gz"

// mainJob forecasts a dump as a kubectl plugin, and then rolls the cluster, from an empty folder.
func mainJob(t *testing.T, program string) {
	plane := controlplane.Shared(t)
	s := shell{T: t, dir: t.TempDir()}
	s.check(workload.Create(t.Context(), plane.Client, append(workload.Nodes("node", 3, nil), workload.Deployment("shop", 3, workload.Pod{}), workload.PDB("shop", "1"))...))
	s.check(workload.Settle(t.Context(), plane.Client))
	plugins, home := t.TempDir(), "HOME="+t.TempDir()
	s.check(os.Symlink(program, filepath.Join(plugins, "kubectl-poolwright")))

	s.env = []string{home, "KUBECONFIG=" + plane.Kubeconfig}
	s.check(os.WriteFile(filepath.Join(s.dir, "dump.yaml"), []byte(s.run(plane.Kubectl, "get", "nodes,pods,pdb", "-A", "-o", "yaml")), 0o600))
	if out := s.run(program, "roll", "--selector", "kubernetes.io/hostname", "--exec", `touch "$POOLWRIGHT_NODE.updated"`, "--expect", "exit", "--yes"); len(must(filepath.Glob(s.dir+"/*.updated"))) != 3 {
		t.Errorf("not every node was updated:\n%s", out)
	}

	s.env = []string{home, "KUBECONFIG=" + os.DevNull, "PATH=" + plugins}
	var forecast struct {
		Evictions int
		Nodes     []struct{ Name string }
	}
	s.check(json.Unmarshal([]byte(s.run(plane.Kubectl, "poolwright", "roll", "--dry-run", "--snapshot", "dump.yaml", "--report", "forecast.html", "-o", "json")), &forecast))
	if len(forecast.Nodes) != 3 || forecast.Evictions < 3 || !strings.Contains(s.read(filepath.Join(s.dir, "forecast.html")), forecast.Nodes[0].Name) {
		t.Errorf("the forecast is %+v", forecast)
	}
}

func must(matches []string, _ error) []string { return matches }

func TestArchiveDoesTheMainJobFromAnEmptyFolder(t *testing.T) {
	s := shell{T: t, dir: t.TempDir()}
	archive := s.only(archives)
	s.run("tar", "-xzf", archive)
	program := filepath.Join(s.dir, "poolwright")
	if version := strings.Fields(s.run(program, "version"))[1]; !strings.Contains(filepath.Base(archive), "_"+version+"_") {
		t.Errorf("%s holds version %s", archive, version)
	}
	s.run(program, "validate", "-f", "examples/ibm-gpu.yaml")
	s.run("helm", "lint", "deploy/chart")
	mainJob(t, program)
}

func TestArchiveHasItsChecksumSBOMAndKrewManifest(t *testing.T) {
	s := shell{T: t}
	archive := s.only(archives)
	s.dir = filepath.Dir(archive)
	s.run("sha256sum", "--check", "checksums.txt")
	sum := strings.Fields(s.run("sha256sum", archive))[0]
	if krew := s.read(s.only("dist/krew/poolwright.yaml")); !strings.Contains(krew, sum) || !strings.Contains(krew, filepath.Base(archive)) || !strings.Contains(krew, "bin: poolwright") {
		t.Errorf("the krew manifest is:\n%s", krew)
	}
	if !strings.Contains(s.read(archive+".sbom.json"), `"k8s.io/client-go"`) {
		t.Error("the SBOM lacks client-go")
	}
}

func TestBuildFromAGitURLDoesTheMainJob(t *testing.T) {
	s := shell{T: t, dir: t.TempDir()}
	s.run("git", "clone", "--quiet", "--depth", "1", "file://"+s.only("."), "source")
	bin := t.TempDir()
	s.env = []string{"GOBIN=" + bin}
	s.run("make", "-C", "source", "install")
	s.check(os.RemoveAll(filepath.Join(s.dir, "source")))
	mainJob(t, filepath.Join(bin, "poolwright"))
}
