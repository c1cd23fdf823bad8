//go:build release

package release_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"poolwright.dev/poolwright/test/rig"
)

func TestImageRunsTheProgramAsAUserOtherThanRoot(t *testing.T) {
	_, file := rig.BuildImage(t, checkout, "1.2.3")
	unpacked := t.TempDir()
	s := shell{T: t, dir: unpacked}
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
