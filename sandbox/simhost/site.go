// Package simhost plays machines that can be joined with kubeadm, for those who are not root. Each speaks
// SSH on loopback, and runs what it is sent in a shell interpreter whose files and programs exist only
// in memory. Their Nodes are those of a real control plane.
package simhost

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/sshkeys"
)

// Endpoint is where the hosts believe that the API is.
const Endpoint = "api.sandbox.invalid:6443"

// Site is some hosts, and what kubeadm would have stored in their cluster.
type Site struct {
	// Dir is a home whose .ssh/config reaches every host by its name. An inventory in it uses that file.
	Dir  string
	Keys *sshkeys.Ring
	// Delay is how long a join or a reboot takes.
	Delay time.Duration

	client  kubernetes.Interface
	version string
	// life ends at Close, and work counts what runs until then.
	life           context.Context
	end            context.CancelFunc
	stopHeartbeats func()
	work           sync.WaitGroup

	mu        sync.Mutex
	hosts     []*Host
	members   []Member
	certsKey  string
	calls     []Call
	fault     Fault
	undrained []string
	endpoint  []string
}

// Call is a command that a host was sent.
type Call struct{ Host, Command, Input string }

// Fault makes calls go wrong, by dropping their connection.
type Fault struct {
	// Hits is asked of every call, one at a time.
	Hits func(Call) bool
	// LoseReply runs the command first.
	LoseReply bool
	// OnHit, if set, runs before the connection is dropped.
	OnHit func()
}

type certificate struct {
	pem []byte
	tls.Certificate
}

var authority = sync.OnceValues(func() (c certificate, _ error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("api.sandbox.invalid", nil, nil)
	if c.pem = chain; err == nil {
		c.Certificate, err = tls.X509KeyPair(chain, key)
	}
	return c, err
})

// Start makes the cluster look as if kubeadm had made it, and dir a home.
func Start(ctx context.Context, client kubernetes.Interface, dir string) (*Site, error) {
	s := &Site{Dir: dir, client: client}
	s.PointEndpointAt("192.0.2.1")
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	info, err := client.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	s.version = info.GitVersion
	if s.Keys, err = sshkeys.NewRing(dir); err != nil {
		return nil, err
	}
	ca, err := authority()
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"": {Server: "https://" + Endpoint, CertificateAuthorityData: ca.pem}}})
	for _, stored := range [][4]string{
		{metav1.NamespacePublic, "cluster-info", "kubeconfig", string(kubeconfig)},
		{metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration", fmt.Sprintf(
			"apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: %s\ncontrolPlaneEndpoint: %s\n", s.version, Endpoint)},
	} {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: stored[1]}, Data: map[string]string{stored[2]: stored[3]}}
		if err == nil {
			_, err = client.CoreV1().ConfigMaps(stored[0]).Create(ctx, configMap, metav1.CreateOptions{})
		}
	}
	if err == nil {
		s.stopHeartbeats, err = machine.SendHeartbeats(s.life, client, 2*time.Second)
	}
	return s, cmp.Or(err, s.writeSSHConfig(), s.writeGroupVars())
}

func (s *Site) writeGroupVars() error {
	folder := filepath.Join(s.Dir, "group_vars")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, "all.yml"), fmt.Appendf(nil, "ansible_ssh_common_args: -F %q\n", s.SSHConfig()), 0o600)
}

// Found adds the cluster's first master and nodes.
func (s *Site) Found(ctx context.Context, master string, nodes ...string) error {
	for _, name := range append([]string{master}, nodes...) {
		h, err := s.Add(name)
		if err != nil {
			return err
		}
		var spec machine.Spec
		if name == master {
			spec.Taints = []corev1.Taint{{Key: controlPlaneLabel, Effect: corev1.TaintEffectNoSchedule}}
		}
		if err := h.Join(ctx, spec, name == master); err != nil {
			return err
		}
	}
	return nil
}

// PointEndpointAt sets the addresses that the name of Endpoint resolves to. At first it is a load balancer's.
func (s *Site) PointEndpointAt(addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoint = addresses
}

// Host returns the host of a name, or nil.
func (s *Site) Host(name string) *Host {
	hosts := s.Hosts()
	if i := slices.IndexFunc(hosts, func(h *Host) bool { return h.Name == name }); i >= 0 {
		return hosts[i]
	}
	return nil
}

// SSHConfig is the path of the file that reaches every host by its name.
func (s *Site) SSHConfig() string { return filepath.Join(s.Dir, ".ssh", "config") }

func (s *Site) writeSSHConfig() error {
	var text []byte
	for _, h := range s.Hosts() {
		text = fmt.Appendf(text, "Host %s\n  Port %d\n", h.Name, h.Port)
	}
	// No name is ever looked up.
	text = fmt.Appendf(text, "Host *\n  HostName 127.0.0.1\n  IdentityFile %s\n  IdentityAgent none\n  UserKnownHostsFile %s\n", s.Keys.KeyFile, s.Keys.KnownHosts)
	return os.WriteFile(s.SSHConfig(), text, 0o600)
}

// Close ends every connection and command.
func (s *Site) Close() {
	if s.stopHeartbeats != nil {
		s.stopHeartbeats()
	}
	s.end()
	s.work.Wait()
}

// Hosts returns the hosts in the order in which they were added.
func (s *Site) Hosts() []*Host { return read(s, &s.hosts) }

// Calls returns the commands so far.
func (s *Site) Calls() []Call { return read(s, &s.calls) }

// Undrained names the pods that were on a host when it was updated or reset.
func (s *Site) Undrained() []string { return read(s, &s.undrained) }

func read[T any](s *Site, list *[]T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(*list)
}

// Break arms a fault, in place of any other.
func (s *Site) Break(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

// admit records a call, and returns the fault that hits it, or nil.
func (s *Site) admit(call Call) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls = append(s.calls, call); s.fault.Hits != nil && s.fault.Hits(call) {
		return new(s.fault)
	}
	return nil
}
