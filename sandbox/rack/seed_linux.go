package rack

import (
	"crypto/rand"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

//go:embed guest
var guest embed.FS

// writeSeed writes the files that make a host differ from this machine. Its first boot copies them in.
func (h *Host) writeSeed() error {
	signer, private, err := h.rack.keys.NewHostKey(h.Address + ":22")
	if err != nil {
		return err
	}
	h.hostKey = signer.PublicKey()
	id := make([]byte, 16)
	rand.Read(id)
	files := map[string]string{
		"etc/rack/host_key":        string(private),
		"etc/rack/authorized_keys": string(ssh.MarshalAuthorizedKey(h.rack.keys.User.PublicKey())),
		"etc/rack/images.tar":      string(h.rack.images),
		"etc/machine-id":           fmt.Sprintf("%x\n", id),
		"etc/environment":          "",
		"etc/hostname":             h.Name + "\n",
		"etc/sudoers":              "Defaults secure_path=/usr/local/bin:/usr/sbin:/usr/bin\nroot,ops ALL=(ALL) NOPASSWD: ALL\n",
		"etc/apt/sources.list":     "deb [trusted=yes] " + repositoryURL + "/" + System + "/ /\n",
		"var/lib/dpkg/status":      "",
		// Debian's rpm would keep its database in the user's home.
		"etc/rpm/macros.rack":     "%_dbpath /var/lib/rpm\n",
		"etc/systemd/system.conf": "[Manager]\nDefaultTimeoutStopSec=2s\nDefaultStandardOutput=null\nDefaultTasksMax=infinity\n",
		// With no DNS, no look-up leaves the host.
		"etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
		"etc/resolv.conf":   "nameserver 127.0.0.1\n",
		"etc/hosts":         fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", h.Address, h.Name),
		"etc/cni/net.d/10-rack.conflist": fmt.Sprintf(`{"cniVersion": "0.4.0", "name": "rack", "plugins": [
			{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.78.%d.0/24", "routes": [{"dst": "0.0.0.0/0"}], "dataDir": "/run/cni-ipam"}}]}`, h.number),
	}
	if h.rack.version != h.rack.newest {
		files["etc/apt/sources.list.d/kubernetes.list"] = "deb [trusted=yes] " + repositoryURL + "/" + KubernetesSuite(h.rack.version) + "/ /\n"
	}
	entries, err := guest.ReadDir("guest")
	for _, entry := range entries {
		text, _ := guest.ReadFile("guest/" + entry.Name()) // It has just been listed.
		files["etc/rack/"+entry.Name()] = string(text)
	}
	files["var/lib/dbus/machine-id"] = files["etc/machine-id"]
	files["etc/containerd/config.toml"] = files["etc/rack/containerd.toml"]
	files["etc/rack/kubeadm.yaml"] = strings.NewReplacer("ADDRESS", h.Address, "VERSION", h.rack.version).Replace(files["etc/rack/kubeadm.yaml"])
	for name, text := range files {
		path, mode := filepath.Join(h.dir, "seed", name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		} else if strings.HasSuffix(name, "_key") {
			mode = 0o600
		}
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o755) //nolint:gosec // The host's users read these.
		}
		if err == nil {
			err = os.WriteFile(path, []byte(text), mode)
		}
	}
	return err
}
