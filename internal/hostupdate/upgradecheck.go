package hostupdate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/shell"
)

const (
	// patchesFolder is where kubespray and most guides keep kubeadm's patches.
	patchesFolder        = "/etc/kubernetes/patches"
	firstWithoutCgroupV1 = 35
	pauseImageFlag       = "pod-infra-container-image"
)

// removedFlags holds the kubelet's flags by the minor version that first refuses to start with them.
var removedFlags = map[uint]string{
	26: "add-dir-header alsologtostderr log-backtrace-at log-dir log-file log-file-max-size logtostderr one-output skip-headers skip-log-headers stderrthreshold",
	27: "container-runtime master-service-namespace",
	31: "keep-terminated-pod-volumes iptables-masquerade-bit iptables-drop-bit",
	34: "cloud-config register-schedulable",
	35: pauseImageFlag,
	37: "application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace enable-load-reader event-storage-age-limit " +
		"event-storage-event-limit global-housekeeping-interval log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db " +
		"storage-driver-host storage-driver-password storage-driver-secure storage-driver-table storage-driver-user",
}

var (
	flagName = regexp.MustCompile(`(?:^|[\s"'=])--([a-z][a-z0-9_-]*)`)
	// changedFlag is a line of a diff that adds an argument to a manifest, or removes one.
	changedFlag = regexp.MustCompile(`(?m)^([-+])\s+- ["']?--([a-z][a-z0-9-]*)(=[^\n]*?)?["']?\s*$`)
)

func allowsCgroupV1(k *kubeadm.Cluster) bool { return !ptr.Deref(k.Kubelet.FailCgroupV1, true) }

// checkUpgrade finds what would keep the node's new kubelet from starting, or cost its control plane a setting.
func (s *session) checkUpgrade(ctx context.Context) error {
	k, err := s.readKubeadm(ctx)
	if err != nil {
		return err
	}
	own, _, err := s.versions(ctx)
	if err != nil {
		return err
	}
	running := ""
	if own.apiServer != nil && own.apiServer.LessThan(s.target()) {
		running = "v" + own.apiServer.String()
	}
	output, err := s.host.Run(ctx, shell.Script{Text: s.packageScript(shell.FactFunction + script("upgradefacts")), Args: []string{running}})
	if err != nil {
		return err
	}
	facts := shell.Facts(output)
	facts["etcdArgs"] = string(k.Settings.Etcd.Local.ExtraArgs)
	if unfit := unfitForUpgrade(facts, s.target().Minor(), allowsCgroupV1(k)); unfit != nil {
		return unfit
	}
	return nil
}

func unfitForUpgrade(facts map[string]string, minor uint, allowsCgroupV1 bool) *rollout.UnfitError {
	difference, compares := facts["difference"]
	switch removed, dropped := removedIn(facts, minor), append(handEdits(difference, facts["patches"]), etcdEdits(facts)...); {
	case !slices.Contains([]string{"/usr/bin/kubeadm", "/bin/kubeadm"}, facts["packaged"]):
		return &rollout.UnfitError{Cause: "does not have its kubeadm and its kubelet from packages", Remedy: "upgrade them with the tool that installed them, such as kubespray, through --run or --exec"}
	case minor >= firstWithoutCgroupV1 && facts["cgroups"] != "cgroup2fs" && !allowsCgroupV1:
		return &rollout.UnfitError{
			Cause:  fmt.Sprintf("uses cgroup v1, on which a kubelet of 1.%d does not start", minor),
			Remedy: "boot it with systemd.unified_cgroup_hierarchy=1, or set failCgroupV1: false in ConfigMap kubelet-config",
		}
	case len(removed) > 0:
		return &rollout.UnfitError{
			Cause:  fmt.Sprintf("starts its kubelet with a flag that 1.%d refuses", minor),
			Remedy: fmt.Sprintf("remove %s from /etc/default/kubelet, /var/lib/kubelet/kubeadm-flags.env or its unit, and restart the kubelet", strings.Join(removed, ", ")),
		}
	case compares && !strings.HasSuffix(difference, "compared"):
		return &rollout.UnfitError{Cause: "cannot compare its manifests with kubeadm's settings: " + causeIn(lastLines(difference)), Remedy: "make kubeadm upgrade diff work on the node"}
	case len(dropped) > 0:
		return &rollout.UnfitError{
			Cause:  "has control-plane flags that were edited by hand, which kubeadm would undo",
			Remedy: fmt.Sprintf("put %s into the extraArgs of ConfigMap kubeadm-config, with any volume that they need, or into %s", strings.Join(dropped, ", "), patchesFolder),
		}
	}
	return nil
}

func flagsIn(text string) (names []string) {
	for _, match := range flagName.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(match[1], "_", "-"))
	}
	return names
}

// removedIn names the kubelet's flags that a minor version lacks.
func removedIn(facts map[string]string, minor uint) (found []string) {
	// The upgrade takes this one out of kubeadm's own file.
	running := slices.DeleteFunc(flagsIn(facts["running"]), func(name string) bool { return name == pauseImageFlag })
	used := slices.Concat(running, flagsIn(facts["configured"]))
	for since, names := range removedFlags {
		for name := range strings.FieldsSeq(names) {
			if since <= minor && slices.Contains(used, name) {
				found = append(found, "--"+name)
			}
		}
	}
	slices.Sort(found)
	return found
}

// handEdits names the flags that the manifests have, and that neither kubeadm's settings nor a patch would
// give them again. Their values may be secret.
func handEdits(difference, patches string) (lost []string) {
	changes := changedFlag.FindAllStringSubmatch(difference, -1)
	for _, had := range changes {
		moved := slices.ContainsFunc(changes, func(gets []string) bool { return gets[1] == "+" && gets[2] == had[2] && gets[3] == had[3] })
		if had[1] == "-" && !moved && !slices.Contains(flagsIn(patches), had[2]) {
			lost = append(lost, "--"+had[2])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lost)))
}

var (
	manifestFlag = regexp.MustCompile(`(?m)^\s+- ["']?--([a-z][a-z0-9-]*)(=[^\n]*?)?["']?\s*$`)
	// ownEtcdFlag matches what kubeadm gives etcd by itself.
	ownEtcdFlag = regexp.MustCompile(`^((advertise-client-urls|initial-advertise-peer-urls|listen-(client|peer)-urls|initial-cluster(-state)?|name|data-dir|` +
		`(peer-)?(cert-file|key-file|trusted-ca-file|client-cert-auth))=.*|snapshot-count=10000|listen-metrics-urls=http://(127\.0\.0\.1|\[::1\]):2381|` +
		`experimental-initial-corrupt-check=true|feature-gates=InitialCorruptCheck=true|(experimental-)?watch-progress-notify-interval=5s)$`)
)

// etcdEdits is handEdits for etcd's manifest, which kubeadm rewrites too but leaves out of its diff.
func etcdEdits(facts map[string]string) (lost []string) {
	for _, flag := range manifestFlag.FindAllStringSubmatch(facts["etcd"], -1) {
		kept := strings.Contains(facts["etcdArgs"], `"`+flag[1]+`"`) || slices.Contains(flagsIn(facts["patches"]), flag[1])
		if !kept && !ownEtcdFlag.MatchString(flag[1]+flag[2]) {
			lost = append(lost, "etcd's --"+flag[1])
		}
	}
	return lost
}
