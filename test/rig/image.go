package rig

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// BuildImage runs make image in a checkout, on a base that has no layers and runs as root. It returns the
// image's name without its tag, and its archive.
func BuildImage(t *testing.T, checkout, version string) (repository, file string) {
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	config := fmt.Sprintf(`{"os":"linux","architecture":%q,"config":{},"rootfs":{"type":"layers","diff_ids":[]}}`, runtime.GOARCH)
	manifest := fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"layers":[],"config":{"mediaType":"application/vnd.oci.image.config.v1+json","size":%d,"digest":"sha256:%x"}}`,
		manifestType, len(config), sha256.Sum256([]byte(config)))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "/manifests/"):
			w.Header().Set("Content-Type", manifestType)
			fmt.Fprint(w, manifest)
		case strings.Contains(r.URL.Path, "/blobs/"):
			fmt.Fprint(w, config)
		}
	}))
	defer registry.Close()
	host := registry.Listener.Addr().String()
	repository, file = host+"/poolwright", filepath.Join(t.TempDir(), "image.tar")
	build := exec.CommandContext(t.Context(), "make", "image", "VERSION="+version, "PLATFORMS=linux/"+runtime.GOARCH, "IMAGE="+repository, "TARBALL="+file)
	build.Dir, build.Env = checkout, append(os.Environ(), "KO_DEFAULTBASEIMAGE="+host+"/base:latest")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("make image: %v\n%s", err, out)
	}
	return repository, file
}
