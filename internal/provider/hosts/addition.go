package hosts

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// Stage is how far a new host has come. The values appear in JSON output.
type Stage string

// The stages.
const (
	Fresh Stage = "new"
	// HalfJoined is left by a join that did not end. The host is reset, and joined again.
	HalfJoined Stage = "half-joined"
	// Registered has its Node, which may still lack its labels or not be Ready.
	Registered Stage = "registered"
	Ready      Stage = "ready"
)

// Addition is one new host.
type Addition struct {
	Host string `json:"host"`
	// Groups are the new groups that list it, and Line is where the first does.
	Groups []string `json:"groups"`
	Line   int      `json:"line"`
	// Node is the name that its Node is expected under.
	Node string `json:"node,omitempty"`
	Role
	// Cordoned is set for a host that is not to take pods, and has no taint for that.
	Cordoned bool  `json:"cordoned,omitempty"`
	Stage    Stage `json:"stage"`
	checks
	// Error is why its join failed.
	Error string `json:"error,omitempty"`
	// MovedTo holds the groups that the inventory now has it in.
	MovedTo []string `json:"movedTo,omitempty"`

	host  *inventory.Host
	conn  *remote.Conn
	facts facts
	// address is the node's IP, if the inventory chooses one; override is its name, likewise.
	address, override string
	socket            string
	ignoredChecks     []string
	// marks is set for a host that joins a pool.
	marks string
}

func newAddition(host *inventory.Host, c *Cluster) *Addition {
	a := &Addition{Host: host.Name, Groups: among(host, newGroups), Stage: Fresh, host: host}
	a.Line = host.At(append(slices.Clone(a.Groups), "")[0]).Line
	var err error
	a.Role, err = roleOf(host)
	a.check(err)
	t := texts{vars: host.Vars()}
	a.address, a.override, a.socket = t.get(addressVars...), t.get(nameVars...), t.get("cri_socket")
	a.check(t.err)
	a.ignoredChecks, err = ignoredChecksOf(host)
	a.check(err)
	switch {
	case a.takesPods(c):
	case a.ControlPlane && c.Kind == Kubeadm:
		a.dress(nil, []corev1.Taint{{Key: controlPlaneLabel, Effect: corev1.TaintEffectNoSchedule}})
	default:
		a.Cordoned = true
	}
	return a
}

func ignoredChecksOf(host *inventory.Host) (names []string, err error) {
	err = eachText(host.Vars().Get("kubeadm_ignore_preflight_errors"), func(_ inventory.Variable, name string) error {
		names = append(names, name)
		return nil
	})
	return names, err
}

// dress adds labels and taints, in place of any of the same key.
func (a *Addition) dress(labels map[string]string, taints []corev1.Taint) {
	maps.Copy(a.Labels, labels)
	a.Taints = append(pool.WithoutTaints(a.Taints, taints), taints...)
}

// checks collects the results of preflight checks.
type checks struct {
	Failures []string `json:"failures,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func (c *checks) check(err error) {
	if err != nil {
		c.Failures = append(c.Failures, err.Error())
	}
}

func (c *checks) fail(format string, args ...any) { c.check(fmt.Errorf(format, args...)) }

func (c *checks) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// pending reports whether there is still work to do on the host, and hope for it.
func (a *Addition) pending() bool { return a.Stage != Ready && a.Error == "" && len(a.Failures) == 0 }

func (a *Addition) names() kubeadm.MachineNames {
	return append(kubeadm.MachineNames{a.Node}, a.facts.addresses...)
}

func only(additions []*Addition, keep func(*Addition) bool) []*Addition {
	return slices.DeleteFunc(slices.Clone(additions), func(a *Addition) bool { return !keep(a) })
}
