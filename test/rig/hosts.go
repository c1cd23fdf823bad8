package rig

import (
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts"
	"poolwright.dev/poolwright/internal/provider/hosts/hostscmd"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/simhost"
)

// Hosts is a Rig with stand-in hosts. Its kubeadm cluster has the master m1 and the worker n1.
type Hosts struct {
	*Rig
	Site *simhost.Site
	// Inventory is the path that List writes.
	Inventory string
}

// Founders is the start of an inventory of that cluster.
const Founders = "[masters]\nm1\n[nodes]\nn1\n"

// NewHosts starts the founders, and more hosts that have not joined.
func NewHosts(t *testing.T, plane *controlplane.Plane, more ...string) *Hosts {
	t.Helper()
	r := &Hosts{Rig: &Rig{T: t, Plane: plane}}
	var err error
	r.Site, err = simhost.Start(t.Context(), plane.Client, t.TempDir())
	r.Check(err)
	t.Cleanup(r.Site.Close)
	r.Check(r.Site.Found(t.Context(), "m1", "n1"))
	for _, name := range more {
		_, err := r.Site.Add(name)
		r.Check(err)
	}
	r.Inventory = r.Write("hosts", Founders)
	r.Providers = func() map[string]pool.Provider {
		return map[string]pool.Provider{hosts.Name: hostscmd.Provider{Provider: hosts.New(func(string) string { return "" })}}
	}
	return r
}

// Write writes a file beside the inventory, and returns its path.
func (r *Hosts) Write(name, text string) string {
	r.T.Helper()
	path := filepath.Join(r.Site.Dir, name)
	r.Check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.Check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// List writes the inventory.
func (r *Hosts) List(text string) { r.Write("hosts", text) }

// Listed reads the inventory.
func (r *Hosts) Listed() string {
	r.T.Helper()
	text, err := os.ReadFile(r.Inventory)
	r.Check(err)
	return string(text)
}

// Command returns the line of one of the hosts commands, for the inventory.
func (r *Hosts) Command(words string, more ...string) []string {
	return Line("hosts "+words, append([]string{"-i", r.Inventory}, more...)...)
}

// Group describes the pool of a group, whose hosts are updated and rebooted.
func (r *Hosts) Group(name string) v1alpha1.PoolSpec {
	return v1alpha1.PoolSpec{Hosts: &v1alpha1.HostsPool{Inventory: r.Inventory, Group: name, UpdateCommand: "apt-get -y upgrade", Reboot: true}}
}

// Secrets names those of kube-system, where tokens and uploaded certificates are.
func (r *Hosts) Secrets() (names []string) {
	r.T.Helper()
	list, err := r.Plane.Client.CoreV1().Secrets(metav1.NamespaceSystem).List(r.T.Context(), metav1.ListOptions{})
	r.Check(err)
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	return names
}
