package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ClusterAPI is a release of Cluster API's manager.
type ClusterAPI struct {
	// folder is its module under sandbox/tools, and definitions the folder of the CRDs in its source.
	folder, version, definitions string
}

// The releases that the modules under sandbox/tools pin.
var (
	CurrentClusterAPI = ClusterAPI{"clusterapi", "v1.14.2", "core/config/crd/bases"}
	OldClusterAPI     = ClusterAPI{"clusterapi-old", "v1.10.4", "config/crd/bases"}
)

// Find returns the manager and the folder of its CRDs, first building it if it is not cached.
func (r ClusterAPI) Find(ctx context.Context, progress io.Writer) (manager, definitions string, err error) {
	checkout, err := Checkout()
	if err != nil {
		return "", "", err
	}
	module := filepath.Join(checkout, "sandbox", "tools", r.folder)
	source, err := os.ReadFile(filepath.Join(module, "main.go"))
	if err != nil {
		return "", "", err
	}
	c, err := openCache(r.folder, progress)
	if err != nil {
		return "", "", err
	}
	defer c.unlock()
	manager = c.toolPath("cluster-api", r.version+"-"+shortHash(string(source)))
	if definitions = filepath.Join(filepath.Dir(manager), "crds"); exists(manager) {
		return manager, definitions, nil
	}
	c.say("building Cluster API %s into %s (once; this can take minutes)", r.version, filepath.Dir(manager))
	partial := manager + ".partial"
	if err := run(ctx, module, "go", "build", "-ldflags=-s -w", "-o", partial, "."); err != nil {
		return "", "", err
	}
	if err := r.copyDefinitions(ctx, module, definitions); err != nil {
		return "", "", err
	}
	return manager, definitions, os.Rename(partial, manager)
}

func (r ClusterAPI) copyDefinitions(ctx context.Context, module, to string) error {
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api")
	list.Dir = module
	source, err := list.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", list, err)
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.CopyFS(to, os.DirFS(filepath.Join(strings.TrimSpace(string(source)), r.definitions)))
}
