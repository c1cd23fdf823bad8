package simhost

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
)

// Host is one machine.
type Host struct {
	// Name is its name in the SSH config, and Port its port on loopback.
	Name string
	Port int

	site *Site
	// locks holds a channel for each file that flock has locked, which is full while it does.
	locks sync.Map
	mu    sync.Mutex
	state State
}

// State is what a host is, and what has been done to it.
type State struct {
	Hostname, Address string
	// MoreAddresses are on its interfaces, and not on its Node.
	MoreAddresses string
	// Files holds sockets too. Folders are implied.
	Files            map[string]string
	Environment      []string
	Kubeadm, Kubelet string
	Skew             time.Duration
	// SudoPassword, if set, is asked of any user but root. Password lets any user log in without a key.
	SudoPassword, Password string
	NoSudo, NoRoute        bool
	// Fails maps a command's first words, such as "kubeadm join", to the complaint that it exits with.
	Fails map[string]string
	// KubeletName, if set, is the name that it registers under, whatever it is told.
	KubeletName string
	// RebootsAfter, if set, makes systemctl reboot return at once, and the host go down so much later.
	RebootsAfter time.Duration
	// SilentFor is how long after a reboot its Node stays as it was, and Ready.
	SilentFor time.Duration
	// Outdated names the packages that apt would upgrade. Those of the kernel ask for a reboot.
	Outdated []string
	// NeedsRestarting, if set, is the exit status of that program until the next reboot.
	NeedsRestarting *int
	// NeverReady makes its Node stay not Ready.
	NeverReady bool

	// Node is the name that it has registered under.
	Node string
	// Resets counts only those of a host that had registered.
	Joins, Downloads, Updates, Reboots, Resets int
	// refreshed is set once apt knows of the outdated packages.
	refreshed bool
}

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Paths that tests change.
const (
	MachineID      = "/etc/machine-id"
	Socket         = "/run/containerd/containerd.sock"
	Swaps          = "/proc/swaps"
	EtcdData       = "/var/lib/etcd/member"
	OSRelease      = "/etc/os-release"
	RebootRequired = "/run/reboot-required"
	bootID         = "/proc/sys/kernel/random/boot_id"
)

// Add starts a host that is fit to join.
func (s *Site) Add(name string) (*Host, error) {
	listener, err := new(net.ListenConfig).Listen(s.life, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.life, func() { listener.Close() })
	key, _, err := s.Keys.NewHostKey(listener.Addr().String())
	if err != nil {
		return nil, err
	}
	h := &Host{Name: name, Port: listener.Addr().(*net.TCPAddr).Port, site: s, state: State{
		Hostname: name, Address: fmt.Sprintf("192.0.2.%d", 10+len(s.Hosts())), Kubeadm: s.version, Kubelet: s.version, Fails: map[string]string{},
		Files: map[string]string{
			MachineID: strings.ToLower(rand.Text()), bootID: rand.Text(), Socket: "", OSRelease: "ID=debian\n",
			Swaps: "Filename Type Size Used Priority\n", "/proc/sys/net/ipv4/ip_forward": "1\n",
		},
	}}
	s.mu.Lock()
	s.hosts = append(s.hosts, h)
	s.mu.Unlock()
	s.work.Go(func() { h.serve(listener, key) })
	return h, s.writeSSHConfig()
}

// State returns a copy.
func (h *Host) State() (state State) {
	h.Edit(func(s *State) {
		state = *s
		state.Files, state.Fails = maps.Clone(s.Files), maps.Clone(s.Fails)
	})
	return state
}

// Edit changes the host.
func (h *Host) Edit(edit func(*State)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit(&h.state)
}

// Join makes the host a node, as someone did long ago. The name in spec may be empty.
func (h *Host) Join(ctx context.Context, spec machine.Spec, controlPlane bool) error {
	state := h.State()
	if spec.Name == "" {
		spec.Name = state.Hostname
	}
	if state.KubeletName != "" {
		spec.Name = state.KubeletName
	}
	ca, err := authority()
	if err != nil {
		return err
	}
	stored, err := h.site.configuration(ctx)
	if err != nil {
		return err
	}
	stacked := controlPlane && stored.Etcd.External == nil
	h.Edit(func(s *State) {
		s.Node, s.Files[stored.CertificatesDir+"/ca.crt"], s.Files[kubeletConf] = spec.Name, string(ca.pem), ""
		if controlPlane {
			s.Files[apiManifest] = ""
		}
		if stacked {
			s.Files[EtcdData] = ""
		}
	})
	if stacked {
		h.site.AddMember(Member{Name: spec.Name, Address: state.Address, Healthy: true})
	}
	spec.BootID, spec.Off = state.Files[bootID], state.NeverReady
	spec.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: state.Address}}
	node := spec.Node()
	if node.Status.NodeInfo.MachineID = state.Files[MachineID]; controlPlane {
		node.Labels[controlPlaneLabel] = ""
	}
	_, err = h.site.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}
