package rack_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/rack"
	"poolwright.dev/poolwright/sandbox/workload"
)

const scaleup = "hosts scaleup -i hosts.ini --yes"

// A cluster takes long to make, so one goes through its whole life.
func TestLifeOfAClusterOfRealHosts(t *testing.T) {
	w := begin(t, rack.Start, "m2", "w1", "w2", "w3")
	w.step("workers join", workersJoin)
	w.step("a pod runs", podRuns)
	w.step("a roll reboots", rollReboots)
	w.step("a worker is removed", workerIsRemoved)
	w.step("a killed join is finished", killedJoinIsFinished)
	w.step("a master joins after a power cut", masterJoins)
	w.step("the masters roll", mastersRoll)
	w.step("the endpoint's master stays", endpointsMasterStays)
	w.step("a master is removed while kubeadm cannot reach etcd", masterIsRemoved)
}

func workersJoin(w world) {
	const workers = `w[1:2] node_labels="{'node-role.kubernetes.io/worker': '', 'zone': 'east'}"` + "\n"
	w.write("hosts.ini", "[masters]\nm1\n[nodes]\n[new_nodes]\n"+workers)
	logins := "grep -c 'Accepted publickey for ops' /var/log/sshd.log; true"
	w.must(0, scaleup, "w2 is Ready as node w2")
	w.wantReady("m1 w1 w2")
	w.holds("the inventory", w.inventory(), "[nodes]\n"+workers+"[new_nodes]\n")
	if labels := w.node("w2").Labels; labels["zone"] != "east" || !strings.Contains(w.on("m1", "kubectl --kubeconfig /etc/kubernetes/admin.conf get node w2"), "worker") {
		w.Errorf("w2 has the labels %v", labels)
	}
	w.on("w2", "test -e "+certificatesDir+"/ca.crt && ! test -e /etc/kubernetes/pki/ca.crt")
	w.holds("w2's log of logins", w.on("w2", "cat /var/log/sshd.log"), "for ops from "+w.hosts["w1"].Address)
	if got := w.on("m1", logins) + w.on("w1", logins); got != "01" {
		w.Errorf("m1 and w1 had %q logins, want none and one", got)
	}
}

func (w world) runningPod() (pod corev1.Pod) {
	w.eventually("a running pod", func() bool {
		pods, err := w.client.CoreV1().Pods(metav1.NamespaceDefault).List(w.Context(), metav1.ListOptions{})
		if err != nil || len(pods.Items) != 1 {
			return false
		}
		pod = pods.Items[0]
		return workload.Ready(&pod)
	})
	return pod
}

func podRuns(w world) {
	labels := map[string]string{"app": "web"}
	_, err := w.client.AppsV1().Deployments(metav1.NamespaceDefault).Create(w.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{NodeSelector: map[string]string{"zone": "east"}, Containers: []corev1.Container{{
				Name: "web", Image: rack.Image, Command: []string{"/busybox", "httpd", "-f", "-p", "8080", "-h", "/etc"},
			}}},
		}},
	}, metav1.CreateOptions{})
	w.check(err)
	pod := w.runningPod()
	w.holds("the pod's answer", w.on(pod.Spec.NodeName, "curl --silent --retry 9 --retry-connrefused "+pod.Status.PodIP+":8080/hostname"), pod.Name)
}

// roll makes a pool of a group of two hosts, and updates and reboots them.
func (w world) roll(group string, hosts ...string) {
	w.write("pool.yaml", `{apiVersion: poolwright.dev/v1alpha1, kind: Pool, metadata: {name: rolled}, spec: {hosts: {inventory: hosts.ini, group: `+group+`,
  reboot: true, updateCommand: 'echo "$POOLWRIGHT_NODE $(id -u) $(pgrep -fc "busybox [h]ttpd")" >>/var/updated'}}}`)
	w.must(0, "apply -f pool.yaml --yes", "is ready, with 2 nodes")
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := map[string]string{}
	for _, name := range hosts {
		before[name] = w.on(name, bootID)
	}
	w.must(0, "roll -f pool.yaml --yes")
	for name, old := range before {
		if now := w.on(name, bootID); now == old || w.node(name).Status.NodeInfo.BootID != now || w.node(name).Spec.Unschedulable {
			w.Errorf("%s was not rebooted and given back", name)
		}
		if updated := w.on(name, "cat /var/updated"); updated != name+" 0 0" {
			w.Errorf("want one update, as root and without the pod; got %q", updated)
		}
	}
}

func rollReboots(w world) {
	w.roll("nodes", "w1", "w2")
	w.wantReady("m1 w1 w2")
	w.runningPod()
}

// With two members etcd has no quorum while either reboots, so the run loses the API server twice.
func mastersRoll(w world) {
	w.roll("masters", "m1", "m2")
	w.wantReady("m1 m2 w1 w2 w3")
}

func workerIsRemoved(w world) {
	w.must(0, "hosts remove -i hosts.ini --yes w2", "w2 has left")
	w.wantReady("m1 w1")
	w.on("w2", "! test -e /etc/kubernetes/kubelet.conf && ! test -e "+certificatesDir+"/ca.crt && ! systemctl is-active kubelet")
	if strings.Contains(w.inventory(), "2") || w.runningPod().Spec.NodeName != "w1" {
		w.Errorf("w2 is still listed, or has the pod:\n%s", w.inventory())
	}
}

// killAt kills a scale-up once some shell tests hold, which are given by their hosts.
func (w world) killAt(tests map[string]string, then func()) {
	cmd := w.rack.Command(w.Context(), w.program, strings.Fields(scaleup)...)
	cmd.Stdout, cmd.Stderr = w.Output(), w.Output()
	w.check(cmd.Start())
	for host, test := range tests {
		w.on(host, "timeout 300 sh -c 'until "+test+"; do sleep 0.02; done'")
	}
	w.check(cmd.Process.Kill())
	then()
	if err := cmd.Wait(); err == nil || cmd.ProcessState.Exited() {
		w.Fatalf("the run was not killed: %v", err)
	}
}

func (w world) cutPower(host string) {
	w.hosts[host].CutPower()
	w.check(w.hosts[host].Await(w.Context()))
}

// Both kubeadms are held just as they start their kubelets. w3 then loses its power, and w2 goes on once
// the next run waits for it.
func killedJoinIsFinished(w world) {
	const hold = `rm /usr/local/bin/systemctl && printf '#!/bin/bash\nif [ "$1" = restart ]; then touch /run/held; while [ -e /run/hold ]; do sleep 0.05; done; fi\nexec /etc/rack/systemctl "$@"\n' >/usr/local/bin/systemctl &&
chmod +x /usr/local/bin/systemctl && touch /run/hold`
	w.on("w2", hold)
	w.on("w3", hold+" && echo ops:hunter2 | chpasswd && sed -i s/NOPASSWD:// /etc/sudoers")
	w.list("w2\nw3 ansible_become_password=hunter2\n")
	w.killAt(map[string]string{"w2": "test -e /run/held", "w3": "test -e /run/held"}, func() {
		w.on("w3", "rm /var/lib/kubelet/kubeadm-flags.env")
		w.cutPower("w3")
		w.on("w2", `setsid --fork sh -c 'until [ $(pgrep -cx flock) = 2 ]; do sleep 0.05; done; rm /run/hold' >/dev/null 2>&1`)
	})
	said := w.must(0, scaleup, "w3  resuming  kubeadm reset")
	w.wantReady("m1 w1 w2 w3")
	w.holds("w2's last log", w.on("w2", "cat /var/lib/poolwright/log"), "This node has joined the cluster")
	if strings.Contains(said, "w2  resuming  kubeadm reset") {
		w.Error("w2 was reset, though its join ended well")
	}
}

func masterJoins(w world) {
	w.list("[new_masters]\nm2\n")
	w.killAt(map[string]string{"m2": "test -e /etc/kubernetes/manifests/etcd.yaml && rm /etc/kubernetes/manifests/etcd.yaml"}, func() { w.cutPower("m2") })
	w.must(0, scaleup, "reset,join", "etcd still lists a member for it", "m2 is Ready as node m2, and now in masters")
	w.wantReady("m1 m2 w1 w2 w3")
	if taints := w.node("m2").Spec.Taints; w.members() != 2 || len(taints) == 0 || taints[0].Key != "node-role.kubernetes.io/control-plane" {
		w.Errorf("etcd has %d members, and m2 the taints %v", w.members(), taints)
	}
	w.eventually("m2's own API server", func() bool {
		_, err := w.hosts["m2"].Run(w.Context(), "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://"+w.hosts["m2"].Address+":6443 get node w1")
		return err == nil
	})
}

func endpointsMasterStays(w world) {
	const kubectl, remove, floating = "kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system ", "hosts remove -i hosts.ini --dry-run ", "10.77.0.200"
	w.must(1, remove+"m1", "every node reaches the API at its address")
	setEndpoint := func(name string) {
		w.on("m1", kubectl+"get configmap kubeadm-config -o yaml | sed 's/controlPlaneEndpoint: .*/controlPlaneEndpoint: "+name+":6443/' | "+kubectl+"replace -f -")
	}
	setEndpoint("api.rack.invalid")
	defer setEndpoint(w.hosts["m1"].Address)
	w.on("m1", "echo "+floating+" api.rack.invalid >>/etc/hosts")
	w.on("m2", "ip address add "+floating+"/32 dev eth0")
	w.must(1, remove+"m2", "every node reaches the API at its address api.rack.invalid, "+floating)
	w.on("m1", "mkdir -p /etc/keepalived && echo 'virtual_ipaddress { "+floating+"/32 }' >/etc/keepalived/keepalived.conf")
	w.must(0, remove+"m2")
}

// Without its client's key, kubeadm reset would only warn, and wipe the member whose vote m1 needs.
func masterIsRemoved(w world) {
	w.on("m2", "rm "+certificatesDir+"/etcd/healthcheck-client.key")
	w.must(0, "hosts remove -i hosts.ini --yes m2", "m2 has left")
	w.wantReady("m1 w1 w2 w3")
	if w.members() != 1 {
		w.Errorf("etcd has %d members", w.members())
	}
	w.on("m1", "kubectl --kubeconfig /etc/kubernetes/admin.conf create configmap written-alone")
	w.on("m2", "! test -e /var/lib/etcd/member && ! test -e "+certificatesDir+"/ca.key")
}
