//go:build release

package release_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// serveEmptyBase plays a registry that holds one image, which has no layers and runs as root.
func serveEmptyBase(t *testing.T) string {
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	config := `{"os":"linux","architecture":"amd64","config":{},"rootfs":{"type":"layers","diff_ids":[]}}`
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
	t.Cleanup(registry.Close)
	return registry.Listener.Addr().String() + "/base:latest"
}

func TestImageRunsTheProgramAsAUserOtherThanRoot(t *testing.T) {
	base, unpacked := serveEmptyBase(t), t.TempDir()
	s := shell{T: t, dir: checkout, env: []string{"KO_DEFAULTBASEIMAGE=" + base}}
	file := filepath.Join(t.TempDir(), "image.tar")
	s.run("make", "image", "VERSION=1.2.3", "PLATFORMS=linux/amd64", "IMAGE="+strings.Replace(base, "base:latest", "poolwright", 1), "TARBALL="+file)

	s.dir = unpacked
	s.run("tar", "-xf", file)
	var images []struct {
		Config string
		Layers []string
	}
	s.check(json.Unmarshal([]byte(s.read(filepath.Join(unpacked, "manifest.json"))), &images))
	var image struct {
		Config struct {
			User       string
			Entrypoint []string
		}
	}
	s.check(json.Unmarshal([]byte(s.read(filepath.Join(unpacked, images[0].Config))), &image))
	for _, layer := range images[0].Layers {
		s.run("tar", "-xf", layer)
	}
	if version := s.run(filepath.Join(unpacked, image.Config.Entrypoint[0]), "version"); !strings.HasPrefix(version, "poolwright 1.2.3 ") || image.Config.User != "65532" {
		t.Errorf("it runs %s as user %q", version, image.Config.User)
	}
}
