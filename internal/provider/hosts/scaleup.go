package hosts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// Method is a way to join.
type Method string

// The methods.
const (
	ByKubeadm  Method = "kubeadm"
	ByPlaybook Method = "playbook"
	ByApproval Method = "approve"
)

// method is one way's own part of a scale-up.
type method interface {
	// checkCluster and checkHost only read. checkHost runs for many hosts at once.
	checkCluster(context.Context)
	checkHost(context.Context, *Addition)
	// join brings each pending host to the stage Ready, or gives it an Error.
	join(context.Context)
}

// Options are the choices of a scale-up. The zero value picks everything from the cluster and the inventory.
type Options struct {
	Method Method
	// Only, if set, names the new hosts to add.
	Only []string
	// SkipFailed adds the hosts that pass their checks, though others do not.
	SkipFailed bool
	Gains      inventory.Gains
	// Playbooks is openshift-ansible's folder. PlaybookRelease is its release, where that cannot be found out.
	Playbooks, PlaybookRelease string
}

// Scaleup is the plan for adding hosts, and after Run its outcome.
type Scaleup struct {
	Cluster *Cluster `json:"cluster"`
	File    string   `json:"file"`
	Method  Method   `json:"method"`
	// Masters and Nodes count what the cluster had; a master with a Node counts in both.
	Masters   int         `json:"masters"`
	Nodes     int         `json:"nodes"`
	Additions []*Addition `json:"additions"`
	// checks are those of the inventory and the cluster.
	checks
	// Unmoved says why hosts that joined are still in a new group. Advice is what else is left to do.
	Unmoved []string `json:"unmoved,omitempty"`
	Advice  []string `json:"advice,omitempty"`

	roster  *Roster
	options Options
	dialer  *remote.Dialer
	method  method
	board   *board
}

// PlanScaleup checks the inventory, the cluster and all new hosts. It changes nothing.
func (r *Roster) PlanScaleup(ctx context.Context, c *Cluster, dialer *remote.Dialer, options Options) (*Scaleup, error) {
	if err := c.identify(ctx); err != nil {
		return nil, err
	}
	if _, err := r.FindNew(ctx, c); err != nil {
		return nil, err
	}
	if r.installer != nil && len(r.established(masterGroups, nodeGroups)) == 0 {
		return nil, fmt.Errorf("cluster %s has none of the hosts of %s; choose that file's cluster with --context or --kubeconfig", c.Name, r.File)
	}
	hosts := r.in(newGroups)
	for _, name := range options.Only {
		if !slices.Contains(hosts, r.Host(name)) {
			return nil, fmt.Errorf("%s is in none of the groups %s of %s; hosts list shows where it is", name, strings.Join(newGroups, ", "), r.File)
		}
	}
	s := &Scaleup{Cluster: c, File: r.File, Additions: []*Addition{}, roster: r, options: options, dialer: dialer}
	for _, host := range hosts {
		if len(options.Only) == 0 || slices.Contains(options.Only, host.Name) {
			s.Additions = append(s.Additions, newAddition(host, c))
		}
	}
	return s, s.plan(ctx)
}

func (s *Scaleup) plan(ctx context.Context) error {
	if err := cmp.Or(s.roster.checkOwner(s.Cluster), s.Cluster.canChangeHosts(), s.chooseMethod()); err != nil {
		return err
	}
	s.count()
	if s.warnOfStrays(); len(s.Additions) == 0 {
		return nil
	}
	s.checkInventory()
	inParallel(s.Additions, func(a *Addition) { s.method.checkHost(ctx, a) })
	s.checkUnique()
	s.method.checkCluster(ctx)
	return ctx.Err()
}

// count goes by the inventory too, as the masters of OKD 3.7 and earlier have no label.
func (s *Scaleup) count() {
	masters := map[string]bool{}
	for _, node := range s.Cluster.nodesOf(s.roster.established(masterGroups)) {
		masters[node.Name] = true
	}
	for _, node := range s.Cluster.nodes {
		if isControlPlane(&node) {
			masters[node.Name] = true
		}
	}
	s.Masters, s.Nodes = len(masters), len(s.Cluster.nodes)
}

func (s *Scaleup) chooseMethod() error {
	c := s.Cluster
	if s.Method = s.options.Method; s.Method == "" {
		s.Method = map[Kind]Method{Kubeadm: ByKubeadm, OKD3: ByPlaybook, OKD4: ByApproval}[c.Kind]
		if s.options.Playbooks != "" || c.Kind == OKD4 && c.minor() <= lastPlaybookMinor && s.roster.KubeconfigPath() != "" {
			s.Method = ByPlaybook
		}
	}
	switch {
	case s.Method == ByKubeadm && c.Kind == Kubeadm:
		s.method = &kubeadmJoin{Scaleup: s}
	case s.Method == ByPlaybook && (c.Kind == OKD3 || c.Kind == OKD4):
		s.method = &playbookJoin{Scaleup: s}
	case s.Method == ByApproval && c.Kind != OKD3:
		s.method = &approvalJoin{s}
	case c.Kind == Unknown:
		return fmt.Errorf("cluster %s is not OKD, and has no ConfigMap kube-system/kubeadm-config; hosts can join only those two kinds, so check --context", c.Name)
	default:
		return fmt.Errorf("cluster %s was installed as %s, so hosts cannot join it by --method %s; leave the flag out", c.Name, c.Kind, s.Method)
	}
	return nil
}

// KubeconfigPath returns the kubeconfig that an OKD 4 inventory names for its playbook, or "".
func (r *Roster) KubeconfigPath() string {
	for _, host := range r.in(newGroups, nodeGroups) {
		if path := (&texts{vars: host.Vars()}).get("openshift_kubeconfig_path"); path != "" {
			return path
		}
	}
	return ""
}

// Refused reports whether failed checks keep the scale-up from starting.
func (s *Scaleup) Refused() bool {
	failed := len(only(s.Additions, func(a *Addition) bool { return len(a.Failures) > 0 }))
	return len(s.Failures) > 0 || failed > 0 && (!s.options.SkipFailed || failed == len(s.Additions))
}

// Findings returns the failed checks and the warnings, those of a host under its name.
func (s *Scaleup) Findings() (failures, warnings []string) {
	failures, warnings = slices.Clone(s.Failures), slices.Clone(s.Warnings)
	for _, a := range s.Additions {
		for _, failure := range a.Failures {
			failures = append(failures, a.Host+": "+failure)
		}
		for _, warning := range a.Warnings {
			warnings = append(warnings, a.Host+": "+warning)
		}
	}
	return failures, warnings
}

// Pending returns the hosts that Run would work on.
func (s *Scaleup) Pending() []*Addition { return only(s.Additions, (*Addition).pending) }

// Run joins the hosts, and moves those that are Ready in the inventory. A host's failure is in its Addition.
func (s *Scaleup) Run(ctx context.Context, sink progress.Sink) error {
	if s.Refused() {
		return fmt.Errorf("checks failed, so no host was added to cluster %s", s.Cluster.Name)
	}
	if s.roster.unsaved != nil {
		if err := s.roster.unsaved.Save(); err != nil {
			return err
		}
	}
	s.board = newBoard(sink, "adding hosts to "+s.Cluster.Name)
	for _, a := range s.Pending() {
		s.board.set(progress.Row{Name: a.Host, Phase: "queued"})
	}
	s.method.join(ctx)
	s.moveReady()
	s.adviseOnProxies(ctx)
	return nil
}

// moveReady brings the inventory up to date, and may be called after each wave of hosts.
func (s *Scaleup) moveReady() {
	r := s.roster
	ready := only(s.Additions, func(a *Addition) bool { return a.Stage == Ready && a.MovedTo == nil && len(a.Groups) > 0 })
	if len(ready) == 0 || r.installer != nil {
		return
	}
	s.Unmoved = nil
	rewrite, err := r.moved(hostNames(ready), s.options.Gains)
	if err == nil {
		err = rewrite.Save()
	}
	if err != nil {
		s.Unmoved = []string{err.Error()}
		return
	}
	for _, a := range ready {
		if problem := rewrite.Stuck[a.Host]; problem != nil {
			s.Unmoved = append(s.Unmoved, problem.Error())
			continue
		}
		for _, group := range a.Groups {
			a.MovedTo = append(a.MovedTo, r.destination(group))
		}
		if pinned := rewrite.Pinned[a.Host]; len(pinned) > 0 {
			s.board.sink.Note(fmt.Sprintf("%s keeps %s, now set on its own line", a.Host, strings.Join(pinned, ", ")))
		}
	}
	// If this fails, the next rewrite finds the file changed, and says so.
	if saved, err := inventory.Load(r.File, r.vault); err == nil {
		r.Inventory = saved
	}
}

func hostNames(additions []*Addition) []string {
	names := make([]string, len(additions))
	for i, a := range additions {
		names[i] = a.Host
	}
	return names
}
