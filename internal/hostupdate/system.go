package hostupdate

import (
	"cmp"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/shell"
)

// kept holds the patterns of Kubernetes' own packages, whose versions must follow the cluster's.
const kept = "kubeadm kubelet kubectl kubernetes* cri-tools rke2-* openshift-* atomic-openshift*"

// managers holds the package manager of each id in /etc/os-release.
var managers = map[string]string{"debian": "apt", "ubuntu": "apt", "rhel": "dnf", "fedora": "dnf", "centos": "dnf", "suse": "zypper", "sles": "zypper", "opensuse": "zypper"}

// imageSystem is one that is updated as a whole, and has no packages to upgrade.
type imageSystem struct {
	// names are parts of its PRETTY_NAME, which a Node has as its osImage.
	names    []string
	hasShell bool
	way      string
}

var imageSystems = []imageSystem{
	{[]string{"Linux CoreOS", "Stream CoreOS"}, true, "update it with oc adm upgrade, whose Machine Config Operator rolls the nodes"},
	{[]string{"Fedora CoreOS"}, true, "let rpm-ostree stage its update, then roll with --reboot if-required"},
	{[]string{"Flatcar"}, true, "mask locksmithd and let update_engine stage its update, then roll with --reboot always --when 'update_engine_client -status | grep -q NEED_REBOOT'"},
	{[]string{"MicroOS", "Linux Micro", "Enterprise Micro"}, true, "let transactional-update stage its update, then roll with --reboot if-required"},
	{[]string{"Container-Optimized OS"}, true, "replace its nodes with ones of a newer image"},
	{[]string{"Talos"}, false, `roll with --exec 'talosctl upgrade --nodes "$POOLWRIGHT_NODE_ADDRESS" --image IMAGE' --expect reboot, and upgrade Kubernetes with talosctl upgrade-k8s`},
	{[]string{"Bottlerocket"}, false, "use its update operator, or replace its nodes with ones of a newer image"},
}

// unfitSystem returns why a system of this name cannot take an update, or nil.
func unfitSystem(name string, steps rollout.HostUpdate) *rollout.UnfitError {
	for _, image := range imageSystems {
		switch {
		case !slices.ContainsFunc(image.names, func(part string) bool { return strings.Contains(name, part) }):
		case steps.Packages || steps.Kubernetes != "":
			return &rollout.UnfitError{Cause: "runs " + name + ", which is updated as an image and not by packages", Remedy: image.way, StopsAll: true}
		case !image.hasShell:
			return &rollout.UnfitError{Cause: "runs " + name + ", which has no shell", Remedy: image.way, StopsAll: true}
		}
	}
	return nil
}

// system is what a host says of itself.
type system struct {
	pretty string
	// manager names its package manager, and that one's script. It is empty if there is none that we know.
	manager string
	// names holds its host name and addresses.
	names                                                   []string
	ostree, hasControlPlane, hasPatches, runsEtcd, hasFlock bool
	etcdctl                                                 map[string]string
}

func systemOf(facts map[string]string) system {
	release, files := shell.Assignments(facts["system"]), facts["files"]
	s := system{
		pretty: cmp.Or(release["PRETTY_NAME"], release["ID"], "its system"), names: strings.Fields(strings.ToLower(facts["name"]) + " " + facts["addresses"]),
		ostree: strings.Contains(files, "ostree-booted"), hasControlPlane: strings.Contains(files, "kube-apiserver"), hasPatches: strings.Contains(files, "patches"),
		runsEtcd: facts["etcd"] != "", etcdctl: shell.Assignments(facts["etcdctl"]), hasFlock: strings.Contains(facts["flock"], "util-linux"),
	}
	for id := range strings.FieldsSeq(release["ID"] + " " + release["ID_LIKE"]) {
		if !s.ostree {
			s.manager = cmp.Or(s.manager, managers[id])
		}
	}
	return s
}

// unfit returns why the host cannot take an update, or nil.
func (s system) unfit(steps rollout.HostUpdate) *rollout.UnfitError {
	switch installs, unfit := steps.Packages || steps.Kubernetes != "", unfitSystem(s.pretty, steps); {
	case unfit != nil:
		return unfit
	case installs && s.ostree:
		return &rollout.UnfitError{Cause: "runs " + s.pretty + " from an image, and not from packages", Remedy: "let bootc or rpm-ostree stage its update, then roll with --reboot if-required", StopsAll: true}
	case installs && s.manager == "":
		return &rollout.UnfitError{Cause: "runs " + s.pretty + ", which uses none of apt, dnf and zypper", Remedy: "update " + s.pretty + " with --run"}
	case !s.hasFlock:
		return &rollout.UnfitError{Cause: "lacks the flock of util-linux", Remedy: "install util-linux on it"}
	}
	return nil
}

// packageScript returns a script that calls the functions of the host's package manager.
func (s system) packageScript(calls string) string {
	return "kept=" + shell.Quote(kept) + "\n" + script(s.manager) + calls + "\n"
}
