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

// etcdWrapper drops the flags that kubeadm 1.33 gives to any etcd, and that ours no longer has.
const etcdWrapper = `#!/busybox sh
for flag; do shift; case $flag in --experimental-*) ;; *) set -- "$@" "$flag" ;; esac; done
exec /opt/etcd/etcd "$@"
`

// images returns one small layer under all the names that kubeadm asks for. The control plane's programs
// are mounted into each container, which spares every master a quarter of a gigabyte.
func images(older, newest string) ([]byte, error) {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	busybox, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	applet := func(name string) []byte { return fmt.Appendf(nil, "#!/busybox sh\nexec /busybox %s \"$@\"\n", name) }
	layer, err := archive(map[string][]byte{"busybox": busybox, "etcd": []byte(etcdWrapper), "sleep": applet("sleep"), "nsenter": applet("nsenter")})
	if err != nil {
		return nil, err
	}
	type image struct {
		Config           string
		RepoTags, Layers []string
	}
	var manifest []image
	files := map[string][]byte{"layer.tar": layer}
	add := func(programs, entrypoint string, tags ...string) {
		name := fmt.Sprintf("config-%d.json", len(manifest))
		files[name] = fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}, "config": {
			"Env": ["PATH=%s:/"], "Entrypoint": [%s], "Cmd": ["/busybox", "sleep", "2000000000"], "StopSignal": "SIGKILL"}}`, runtime.GOARCH, sha256.Sum256(layer), programs, entrypoint)
		manifest = append(manifest, image{name, tags, []string{"layer.tar"}})
	}
	add("/opt/none", "", Image, "rack.invalid/etcd:3.7.0-0")
	// An upgrade's health check runs this one, and expects it to end.
	add("/opt/none", `"/busybox", "true"`, "rack.invalid/pause:3.10", "rack.invalid/pause:3.10.1")
	for version, folder := range map[string]string{older: "/opt/older", newest: "/opt/kubernetes"} {
		add(folder, "", "rack.invalid/kube-apiserver:"+version, "rack.invalid/kube-controller-manager:"+version, "rack.invalid/kube-scheduler:"+version)
	}
	if files["manifest.json"], err = json.Marshal(manifest); err != nil {
		return nil, err
	}
	return archive(files)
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
