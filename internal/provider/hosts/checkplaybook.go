package hosts

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"poolwright.dev/poolwright/internal/kubeadm"
)

const usualPlaybooks = "/usr/share/ansible/openshift-ansible"

func (j *playbookJoin) folder() string { return cmp.Or(j.options.Playbooks, usualPlaybooks) }

// playbook returns the path of the scaleup.yml for a role, "master" or "node".
func (j *playbookJoin) playbook(role string) string {
	switch {
	case j.Cluster.Kind == OKD4:
		return filepath.Join(j.folder(), "playbooks", "scaleup.yml")
	case j.Cluster.minor() < 9:
		return filepath.Join(j.folder(), "playbooks", "byo", "openshift-"+role, "scaleup.yml")
	}
	return filepath.Join(j.folder(), "playbooks", "openshift-"+role, "scaleup.yml")
}

func (j *playbookJoin) checkCluster(ctx context.Context) {
	c := j.Cluster
	if c.Kind == OKD4 && c.minor() > lastPlaybookMinor {
		j.fail("OKD %s takes no RHEL workers; boot the hosts from oc adm node-image create, and pass --method approve", c.Release)
		return
	}
	if _, err := exec.LookPath("ansible-playbook"); err != nil {
		j.fail("ansible-playbook is not on the PATH; install Ansible")
	}
	if _, err := os.Stat(j.folder()); err != nil {
		j.fail("there are no playbooks in %s; install openshift-ansible %s, or name its folder with --playbooks", j.folder(), c.Release)
		return
	}
	switch release := cmp.Or(releaseIn(j.options.PlaybookRelease), installedRelease(ctx, j.folder())); release {
	case "":
		j.fail("the release of the playbooks in %s cannot be found out; if they are for %s, pass --playbook-release %[2]s", j.folder(), c.Release)
	case c.Release:
		for _, role := range j.roles() {
			if _, err := os.Stat(j.playbook(role)); err != nil {
				j.fail("%s is missing; install openshift-ansible again", j.playbook(role))
			}
		}
	default:
		j.fail("the playbooks in %s are for release %s, and cluster %s runs %s; install that release's, or name them with --playbooks", j.folder(), release, c.Name, c.Release)
	}
}

var (
	releaseBranch = regexp.MustCompile(`refs/heads/release-(\d+\.\d+)`)
	// The spec file of every branch of OKD 4 says 4.1, so there only the archive's own name tells.
	specVersion = regexp.MustCompile(`(?m)^Version:\s*([13]\.\d+)`)
	archiveName = regexp.MustCompile(`^openshift-ansible-release-(\d+\.\d+)$`)
)

// installedRelease asks a checkout's branch, then the package manager, then an unpacked archive's spec file or name.
func installedRelease(ctx context.Context, folder string) string {
	find := func(pattern *regexp.Regexp, file string) string {
		text, _ := os.ReadFile(filepath.Join(folder, file)) // A missing file says nothing.
		if match := pattern.FindSubmatch(text); match != nil {
			return releaseIn(string(match[1]))
		}
		return ""
	}
	packaged, _ := exec.CommandContext(ctx, "rpm", "--query", "--queryformat", "%{VERSION}\n", "--file", "--", filepath.Join(folder, "playbooks")).Output()
	first, _, _ := strings.Cut(string(packaged), "\n")
	named := ""
	if match := archiveName.FindStringSubmatch(filepath.Base(absolute(folder))); match != nil {
		named = releaseIn(match[1])
	}
	return cmp.Or(find(releaseBranch, ".git/HEAD"), releaseIn(first), find(specVersion, "openshift-ansible.spec"), named)
}

// releaseIn returns a version's first two numbers. Origin 1.N is OKD 3.N.
func releaseIn(text string) string {
	v, err := version.ParseGeneric(text)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d", max(v.Major(), 3), v.Minor())
}

// checkHost leaves swap, the runtime and the kubelet alone, as the playbook sees to them.
func (j *playbookJoin) checkHost(ctx context.Context, a *Addition) {
	j.checkVariables(a)
	if err := j.meet(ctx, a); err != nil {
		a.check(err)
		return
	}
	if j.checkBasics(a); a.Stage == Registered {
		j.checkRegistered(a)
		return
	}
	if len(a.facts.leftovers) > 0 {
		a.warn("it has files of an earlier join (%s), which the playbook will meet", strings.Join(a.facts.leftovers, ", "))
	}
	system, err := version.ParseGeneric(a.facts.system["VERSION_ID"])
	if j.Cluster.Kind == OKD4 && j.Cluster.minor() >= 10 && a.facts.system["ID"] == "rhel" && err == nil && system.LessThan(version.MajorMinor(8, 4)) {
		a.fail("it runs RHEL %s, and OKD %s needs 8.4 or later; upgrade it", system, j.Cluster.Release)
	}
	// Nodes may have a name for the API that we do not.
	t, endpoint := texts{vars: a.host.Vars()}, kubeadm.EndpointOf(j.Cluster.server)
	if name := t.get("openshift_master_cluster_hostname"); name != "" {
		endpoint = net.JoinHostPort(name, cmp.Or(t.get("openshift_master_api_port"), "8443"))
	}
	j.checkRoute(ctx, a, endpoint, nil)
}

// checkRegistered trusts a Node only if it has our annotation, which it gets once its playbook has succeeded.
func (j *playbookJoin) checkRegistered(a *Addition) {
	switch c := j.Cluster; {
	case c.node(a.Node).Annotations[hostAnnotation] != "":
	case c.Kind == OKD3:
		a.Stage = HalfJoined
		a.warn("it has a Node, but no playbook is known to have ended well on it, so it runs again; if one did, move the host out of its new groups")
	case c.canApprove() != nil:
		a.fail("it has a Node, but no playbook is known to have ended well on it; approve its certificates with oc adm certificate approve, and move it to workers")
	default:
		a.Stage = HalfJoined
	}
}

// checkVariables finds what the release's playbook would stop at, minutes into its run.
func (j *playbookJoin) checkVariables(a *Addition) {
	c, vars := j.Cluster, a.host.Vars()
	wanted := map[Kind]string{OKD3: newNodes, OKD4: newWorkers}[c.Kind]
	if c.Kind == OKD4 && a.ControlPlane {
		a.fail("the playbook of OKD %s adds only workers; take it out of %s", c.Release, newMasters)
	} else if !slices.Contains(a.Groups, wanted) && !a.ControlPlane {
		a.fail("the playbook of OKD %s takes its hosts from %s; list it there", c.Release, wanted)
	}
	if c.Kind != OKD3 {
		return
	}
	if v := vars.Get("openshift_hostname"); v.IsSet() && c.minor() >= 10 {
		a.check(v.Problemf("is refused from OKD 3.10; take it out, and give the host that name with hostnamectl"))
	}
	onAzure := (&texts{vars: vars}).get("openshift_cloudprovider_kind") == "azure"
	if v := vars.Get("openshift_kubelet_name_override"); v.IsSet() && c.minor() >= 10 && !onAzure {
		a.check(v.Problemf("is refused on a new host, except on Azure; take it out, and give the host that name with hostnamectl"))
	}
	if v := vars.Get("openshift_node_labels"); v.IsSet() && c.minor() >= 11 {
		a.check(v.Problemf("is refused by OKD 3.11; put the labels in a node group, and set openshift_node_group_name"))
	}
	if !vars.Get("openshift_node_group_name").IsSet() && c.minor() >= 10 {
		a.fail("OKD %s needs a node group for it; set openshift_node_group_name, such as node-config-compute", c.Release)
	}
}
