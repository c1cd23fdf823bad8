package rack_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/sandbox/rack"
)

var masters = flag.Int("masters", 1, "how many control-plane hosts the upgraded cluster has")

const (
	bySSH = "roll --yes -f pools.yaml --max-unavailable 1 "
	byPod = "roll --yes --node-image " + rack.Image + " --max-unavailable 1 "
	// noted is what the packages do as they are installed. They wait while /run/hold exists.
	noted = "echo $DPKG_MAINTSCRIPT_PACKAGE >>/var/installed; touch /run/held; while [ -e /run/hold ]; do sleep 0.05; done"
)

// w1 has the real systemd, and the others its stand-in. Without systemd a job leaves its pod in another way.
func TestUpdatesOfRealHosts(t *testing.T) {
	names := []string{"w1", "w2", "w3"}
	for i := 2; i <= *masters; i++ {
		names = append(names, fmt.Sprint("m", i))
	}
	w := begin(t, rack.StartOlder, names...)
	w.step("a cluster of the older version serves", olderClusterServes)
	w.step("an upgrade that would do harm is refused", harmfulUpgradeIsRefused)
	w.step("a killed upgrade is finished", killedUpgradeIsFinished)
	w.step("packages are installed", packagesAreInstalled)
	w.step("a killed patch run over SSH is finished", func(w world) { w.patch(bySSH, "2", func() {}) })
	w.step("a killed patch run by pod is finished", patchByPod)
	w.step("a script runs where it is needed", scriptRunsByPod)
	w.step("a shutdown ends a script, and a crash fails it", shutdownOrCrash)
	w.step("a full node is patched with the documented roles", fullNodeIsPatched)
	w.step("a node that still asks for a reboot fails", stillAskingFails)
	w.step("dnf patches", dnfPatches)
	w.step("zypper patches", zypperPatches)
}

func olderClusterServes(w world) {
	w.check(w.hosts["w1"].UseSystemd(w.Context()))
	inventory := "[masters]\nm1\n[nodes]\n[new_nodes]\nw[1:3]\n[new_masters]\n"
	if *masters > 1 {
		inventory += fmt.Sprintf("m[2:%d]\n", *masters)
	}
	w.write("hosts.ini", inventory)
	// A jump host that reboots would cut the others off.
	config, err := os.ReadFile(filepath.Join(w.rack.Dir, ".ssh/config"))
	w.check(err)
	w.write(".ssh/config", "Host *\n  ProxyCommand none\n"+string(config))
	w.must(0, scaleup)
	const pool = "{apiVersion: poolwright.dev/v1alpha1, kind: Pool, metadata: {name: %s}, spec: {hosts: {inventory: hosts.ini, group: %[1]s}}}\n---\n"
	w.write("pools.yaml", fmt.Sprintf(pool, "masters")+fmt.Sprintf(pool, "nodes"))
	w.must(0, "apply --yes -f pools.yaml")

	labels := map[string]string{"app": "web"}
	_, err = w.client.AppsV1().Deployments(metav1.NamespaceDefault).Create(w.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: rack.Image}}},
		}},
	}, metav1.CreateOptions{})
	w.check(err)
	_, err = w.client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Create(w.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, MaxUnavailable: new(intstr.FromInt(1))},
	}, metav1.CreateOptions{})
	w.check(err)
	w.eventually("the workload", func() bool { return w.serving() == 3 })
	w.holds("w1's init", w.on("w1", "cat /proc/1/comm"), "systemd")
	w.holds("w1's kubelet", w.node("w1").Status.NodeInfo.KubeletVersion, "v1.33.")
}

// serving counts the workload's processes on the hosts themselves.
func (w world) serving() (count int) {
	for _, name := range []string{"w1", "w2", "w3"} {
		// Each pod's sandbox runs the same command, so the containers' labels tell them apart.
		out, _ := w.hosts[name].Run(w.Context(), `ctr -n k8s.io tasks list | awk '$3 == "RUNNING" { print $1 }' |
grep -cFx "$(ctr -n k8s.io containers list --quiet 'labels."io.kubernetes.container.name"==web'; echo none)"; true`)
		running, _ := strconv.Atoi(strings.TrimSpace(out)) // A host that is down runs none.
		count += running
	}
	return count
}

// drained returns a function that names the nodes that have been drained since.
func (w world) drained() func() string {
	events := w.client.CoreV1().Events(metav1.NamespaceDefault)
	options := metav1.ListOptions{FieldSelector: "reason=RolloutDraining"}
	w.check(events.DeleteCollection(w.Context(), metav1.DeleteOptions{}, options))
	return func() string {
		list, err := events.List(w.Context(), options)
		w.check(err)
		var names []string
		for _, event := range list.Items {
			names = append(names, event.InvolvedObject.Name)
		}
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
	}
}

// rebooted returns a function that names the hosts that have booted since.
func (w world) rebooted() func() string {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := map[string]string{}
	for name := range w.hosts {
		before[name] = w.on(name, bootID)
	}
	return func() string {
		return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool { return w.on(name, bootID) == before[name] }), " ")
	}
}

func (w world) want(what, want, got string) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// wantClean checks that every node is Ready and takes pods, and that no pod of ours is left.
func (w world) wantClean() {
	w.Helper()
	w.want("the nodes that are not plainly Ready", "", w.on("m1", admin+`get nodes --no-headers | awk '$2 != "Ready"'`))
	w.want("our pods", "", w.on("m1", admin+"get pods -A -l app.kubernetes.io/managed-by=poolwright -o name"))
}

// killWhen kills a run once a shell test holds on a host, and leaves the next with an empty cache folder.
func (w world) killWhen(line, host, test string) {
	cmd := w.rack.Command(w.Context(), w.program, strings.Fields(line)...)
	cmd.Stdout, cmd.Stderr = w.Output(), w.Output()
	w.check(cmd.Start())
	w.on(host, "timeout 200 sh -c 'until "+test+"; do sleep 0.05; done'")
	w.check(cmd.Process.Kill())
	if err := cmd.Wait(); err == nil || cmd.ProcessState.Exited() {
		w.Fatalf("the run was not killed: %v", err)
	}
	w.check(os.RemoveAll(filepath.Join(w.rack.Dir, ".cache")))
}

func harmfulUpgradeIsRefused(w world) {
	drained, upgrade := w.drained(), bySSH+"--kubernetes "+w.rack.Newest()
	w.must(1, bySSH+"--kubernetes 1.35.0", "one minor version at a time")
	w.must(1, upgrade+" --node w1", "no kubelet may be ahead")
	const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	w.on("m1", "cp "+manifest+" /run/kept && sed 's/^    - kube-scheduler$/&\\n    - --profiling=false/' /run/kept >"+manifest)
	w.on("w3", "echo KUBELET_EXTRA_ARGS=--register-schedulable=true >/etc/default/kubelet")
	w.must(3, upgrade+" --dry-run", "edited by hand", "--profiling", "remove --register-schedulable")
	w.on("m1", "cat /run/kept >"+manifest)
	w.must(3, upgrade, "node w3 starts its kubelet with a flag that 1.34 refuses")
	w.on("w3", "rm /etc/default/kubelet")
	w.want("the drained nodes", "", drained())
	w.holds("m1's repository", w.on("m1", "cat /etc/apt/sources.list.d/kubernetes.list"), "v1.33")
}

func killedUpgradeIsFinished(w world) {
	upgrade, rebooted := bySSH+"--kubernetes "+w.rack.Newest(), w.rebooted()
	fewest, ended := make(chan int), make(chan struct{})
	go func() {
		for least := 3; ; least = min(least, max(w.serving(), w.serving())) {
			select {
			case <-ended:
				fewest <- least
				return
			case <-time.After(2 * time.Second):
			}
		}
	}()
	w.killWhen(upgrade, "m1", "pgrep -f \"kubeadm [u]pgrade [an]\"")
	w.must(0, upgrade, "resuming")
	if close(ended); <-fewest < 2 {
		w.Error("the workload had fewer replicas than its budget allows")
	}
	for name := range w.hosts {
		w.want(name+"'s kubelet", w.rack.Newest(), w.node(name).Status.NodeInfo.KubeletVersion)
		w.want(name+"'s held packages", "kubeadm\nkubectl\nkubelet", w.on(name, "apt-mark showhold"))
		w.want(name+"'s runs of kubeadm", "1", w.on(name, "cat /var/lib/poolwright/jobs/upgrade-*/log | grep -c 'Reading configuration from'"))
	}
	version, err := w.client.Discovery().ServerVersion()
	w.check(err)
	w.want("the API server", w.rack.Newest(), version.GitVersion)
	w.want("the rebooted hosts", "", rebooted())
	w.wantClean()
	w.must(0, upgrade, "no node needs the update")
}

func packagesAreInstalled(w world) {
	// The next steps must leave this alone, though it is newer and not held.
	w.on("w3", "apt-mark unhold kubelet")
	w.check(w.rack.Repository.AddDeb(w.Context(), rack.KubernetesSuite(w.node("w3").Status.NodeInfo.KubeletVersion), rack.Package{Name: "kubelet", Version: "1.34.99-1.1"}))
	w.publish("1")
	w.on("w1", "apt-get update && apt-get install -y tool firmware && rm /run/reboot-required")
	w.on("w2", "apt-get update && apt-get install -y tool")
}

// publish adds a version of two packages, one of which asks for a reboot.
func (w world) publish(version string) {
	for name, more := range map[string]string{"tool": "", "firmware": "; touch /run/reboot-required"} {
		w.check(w.rack.Repository.AddDeb(w.Context(), rack.System, rack.Package{
			Name: name, Version: version, Files: map[string][]byte{"/usr/share/rack/" + name: []byte(version)}, AfterInstall: noted + more,
		}))
	}
}

// patch has w1 install both packages and w2 one. The run is killed during each one's installation.
func (w world) patch(roll, version string, meanwhile func()) {
	w.publish(version)
	drained, rebooted := w.drained(), w.rebooted()
	for _, name := range []string{"w1", "w2"} {
		w.on(name, "rm -f /var/installed /run/held; touch /run/hold")
	}
	roll += "--packages --max-unavailable 2"
	w.killWhen(roll, "w1", "test -e /run/held")
	meanwhile()
	w.on("w1", "rm /run/hold")
	w.on("w2", "rm /run/hold")
	w.must(0, roll, "resuming")
	w.want("the drained nodes", "w1 w2", drained())
	w.want("the rebooted hosts", "w1", rebooted())
	w.want("what w1 installed", "firmware tool "+version+version, w.on("w1", "echo $(sort /var/installed) $(cat /usr/share/rack/*)"))
	w.want("what w2 installed", "tool "+version, w.on("w2", "echo $(cat /var/installed) $(cat /usr/share/rack/*)"))
	w.holds("w3's kubelet", w.on("w3", "kubelet --version"), w.node("w3").Status.NodeInfo.KubeletVersion)
	w.wantClean()
}

func patchByPod(w world) {
	logins := func() string { return w.on("w1", "grep -c 'publickey for ops' /var/log/sshd.log") }
	before := logins()
	w.must(0, byPod+"--packages --dry-run", "privileged pod", "not probed", "w1")
	w.patch(byPod, "3", func() {
		// The work outlives its pod, and on w1 the container runtime too.
		w.check(w.client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(w.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=poolwright"}))
		for _, name := range []string{"w1", "w2"} {
			w.on(name, `timeout 60 sh -c 'while pgrep -f "sleep [9]00"; do sleep 0.1; done'`)
		}
		w.on("w1", "systemctl restart containerd && grep -q 'run-.*scope' /proc/$(pgrep -x dpkg)/cgroup")
	})
	w.want("the logins", before, logins())
}

func scriptRunsByPod(w world) {
	run := func(code int, script string, texts ...string) {
		w.Helper()
		w.mustWith(code, append(strings.Fields(byPod+"--selector kubernetes.io/hostname --expect exit"),
			"--when", `test "$POOLWRIGHT_NODE" = w2`, "--prepare", "pgrep -fc 'sleep [2]000' >/var/prepared", "--run", script), texts...)
	}
	drained := w.drained()
	run(0, "#!/bin/bash\r\necho \"${BASH_VERSION:+bash} $(id -u) $(uname -n) it's\" >>/var/ran\r", "Rolled 1 of 1 node", "Needed no update: m1")
	w.want("what the script found", "bash 0 w2 it's", w.on("w2", "test -e /var/prepared && cat /var/ran"))
	w.want("the drained nodes", "w2", drained())

	run(1, "echo hunter2 is wrong; exit 7", "w2 | hunter2 is wrong", "exited with status 7", "/log on the node")
	if status := w.must(0, "rollout status", "the script exited with status 7"); strings.Contains(status, "hunter2") {
		w.Error("the record holds the script's output")
	}
	w.must(0, "rollout abort")
	w.on("m1", "kubectl --kubeconfig /etc/kubernetes/admin.conf uncordon w2")
	w.wantClean()
}

func shutdownOrCrash(w world) {
	line := func(script string) []string { return append(strings.Fields(bySSH+"--node w1 --run"), script) }
	w.mustWith(0, line("systemctl reboot; sleep 100"), "Rolled 1 of 1 node")

	cmd := w.rack.Command(w.Context(), w.program, append(strings.Fields(bySSH+"--node w2 --run"), "touch /run/crashing; sleep 100 # swordfish")...)
	var said strings.Builder
	cmd.Stdout, cmd.Stderr = &said, &said
	w.check(cmd.Start())
	w.on("w2", "timeout 200 sh -c 'until test -e /run/crashing; do sleep 0.05; done'")
	w.cutPower("w2")
	if cmd.Wait() == nil {
		w.Error("the crash counted as success")
	}
	w.holds("the output", said.String(), "the host crashed or was reset")
	w.want("the files that hold the script", "", w.on("w2", "grep -rl swordfish /var/lib/poolwright; true"))
	w.must(0, "rollout abort")
	w.on("m1", admin+"uncordon w2 && "+admin+"wait node/w2 --for condition=Ready --timeout 2m")
}

func fullNodeIsPatched(w world) {
	var roles []string
	for _, page := range []string{"forecast.md", "rollouts.md", "updates.md"} {
		text, err := os.ReadFile(checkout + "/docs/" + page)
		w.check(err)
		roles = append(roles, regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindStringSubmatch(string(text))[1])
	}
	w.on("m1", admin+"apply -f - <<'END'\n"+strings.Join(roles, "---\n")+"END\n"+`for role in forecast roll; do `+admin+`create clusterrolebinding $role --clusterrole poolwright-$role --user patcher; done
for role in forecast roll hosts; do `+admin+`create rolebinding $role -n kube-system --role poolwright-$role --user patcher; done`)
	w.on("m1", admin+"create rolebinding heartbeats -n kube-node-lease --role poolwright-heartbeats --user patcher")
	w.on("m1", admin+`create deployment filler --image `+rack.Image+` --replicas 0 && `+admin+`cordon w1 w3 && `+admin+`scale deployment filler --replicas 1 && `+
		admin+`rollout status deployment filler --timeout 2m && `+admin+`uncordon w1 w3`)
	limit := func(pods string) {
		w.on("w2", "sed -i /^maxPods/d /var/lib/kubelet/config.yaml && echo maxPods: "+pods+" >>/var/lib/kubelet/config.yaml && systemctl restart kubelet")
		w.eventually("the limit", func() bool { return w.node("w2").Status.Allocatable.Pods().String() == pods })
	}
	limit(w.on("m1", admin+"get pods -A --field-selector spec.nodeName=w2,status.phase=Running -o name | wc -l"))
	w.publish("4")
	w.must(0, byPod+"--packages --node w2 --as patcher", "w2 has no room for the pod")
	w.want("w2's version of the package", "4", w.on("w2", "cat /usr/share/rack/tool"))
	limit("110")
	w.on("m1", admin+"delete deployment filler")
	w.wantClean()
}

// Debian writes no file for a new kernel.
func stillAskingFails(w world) {
	const roll = byPod + "--reboot if-required"
	drained, rebooted := w.drained(), w.rebooted()
	w.on("w2", "touch /boot/vmlinuz-9.9 && echo touch /run/reboot-required >/etc/rack/at-boot")
	w.must(1, roll, "w2: it has rebooted, and still asks for a reboot")
	w.want("w2's cordon", "true", fmt.Sprint(w.node("w2").Spec.Unschedulable))
	rebootedAgain := w.rebooted()
	w.on("w2", "rm /etc/rack/at-boot /run/reboot-required")
	w.must(0, roll)
	w.want("the drained, the rebooted, and those rebooted twice", "w2, w2, ", drained()+", "+rebooted()+", "+rebootedAgain())
	w.wantClean()
}

// patchRPMs has w3 upgrade a library, which needs a reboot, and leave its kubectl alone.
func (w world) patchRPMs(roll, version string) {
	for _, name := range []string{"glibc", "kubectl"} {
		w.check(w.rack.Repository.AddRPM(w.Context(), rack.Package{Name: name, Version: version, Files: map[string][]byte{"/usr/share/rack/" + name: []byte(version)}}))
	}
	if roll == "" {
		return
	}
	rebooted := w.rebooted()
	w.must(0, roll+"--packages --node w3", "Rolled 1 of 1 node")
	w.want("the versions of glibc and kubectl", version+"1", w.on("w3", "cat /usr/share/rack/glibc /usr/share/rack/kubectl"))
	w.want("the rebooted hosts", "w3", rebooted())
	w.must(0, roll+"--packages --node w3", "no node needs the update")
	w.wantClean()
}

func dnfPatches(w world) {
	w.patchRPMs("", "1")
	w.on("w3", `rm /etc/os-release && printf 'ID=rocky\nID_LIKE="rhel centos fedora"\n' >/etc/os-release &&
printf '[rack]\nname=rack\nbaseurl=`+rack.RPMs+`\ngpgcheck=0\n' | tee /etc/zypp/repos.d/rack.repo >/etc/yum.repos.d/rack.repo &&
mkdir -p /etc/dnf/vars && echo 9 >/etc/dnf/vars/releasever && dnf -y install glibc kubectl`)
	// Without the plugin, dnf fails with the status that asks for a reboot.
	w.on("w3", "rm /usr/bin/needs-restarting")
	w.must(3, bySSH+"--reboot if-required --node w3 --dry-run", "cannot tell whether it needs a reboot")
	w.on("w3", "cd /usr/local/lib/rack-dnf-plugins && cp -r --parents usr/lib/python3/dist-packages/{dnfpluginscore,dnf-plugins/needs_restarting.py} /")
	w.patchRPMs(bySSH, "2")
}

func zypperPatches(w world) {
	w.on("w3", `printf 'ID=opensuse-leap\nID_LIKE="suse opensuse"\n' >/etc/os-release && echo glibc >>/etc/zypp/needreboot`)
	w.patchRPMs(byPod, "3")
}
