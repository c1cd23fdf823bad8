package rack

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
)

// Image is on every host. It holds busybox, and sleeps unless it is given a command.
const Image = "rack.invalid/busybox:1"

// images returns one small image under all the names that kubeadm asks for. The control plane's programs
// are mounted into each container, which spares every master a quarter of a gigabyte.
func images(version string) ([]byte, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	busybox, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	layer, err := archive(map[string][]byte{"busybox": busybox})
	if err != nil {
		return nil, err
	}
	config := fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}, "config": {
		"Env": ["PATH=/opt/kubernetes:/opt/etcd"], "Cmd": ["/busybox", "sleep", "2000000000"], "StopSignal": "SIGKILL"}}`, runtime.GOARCH, sha256.Sum256(layer))
	tags := []string{Image, "rack.invalid/pause:3.10.1", "rack.invalid/etcd:3.7.0-0"}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		tags = append(tags, "rack.invalid/"+program+":"+version)
	}
	manifest, err := json.Marshal([]struct {
		Config           string
		RepoTags, Layers []string
	}{{"config.json", tags, []string{"layer.tar"}}})
	if err != nil {
		return nil, err
	}
	return archive(map[string][]byte{"manifest.json": manifest, "config.json": config, "layer.tar": layer})
}

func archive(files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
