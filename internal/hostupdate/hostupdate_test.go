package hostupdate

import (
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/rollout"
)

func TestScriptsArePOSIXShell(t *testing.T) {
	files, err := scripts.ReadDir("scripts")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		text := script(strings.TrimSuffix(file.Name(), ".sh"))
		if _, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(text), file.Name()); err != nil {
			t.Error(err)
		}
	}
}

// withinPolicy is Kubernetes' version skew policy.
func withinPolicy(nodes []nodeVersions) bool {
	for _, a := range nodes {
		for _, b := range nodes {
			if server := a.apiServer; server != nil {
				if kubelet := b.kubelet.Minor(); kubelet > server.Minor() && b.apiServer == nil || kubelet+3 < server.Minor() || b.apiServer != nil && b.apiServer.Minor()+1 < server.Minor() {
					return false
				}
			}
		}
	}
	return true
}

func TestUpgradeThatIsAcceptedKeepsToTheSkewPolicyAtEveryStep(t *testing.T) {
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		at := func(low, high uint) *version.Version {
			return version.MajorMinor(1, rapid.UintRange(low, high).Draw(t, "minor")).WithPatch(rapid.UintRange(0, 1).Draw(t, "patch"))
		}
		var nodes []nodeVersions
		for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
			n := nodeVersions{kubelet: at(30, 33), chosen: rapid.IntRange(0, 3).Draw(t, "chosen") < 3}
			if i == 0 || i == 1 && rapid.Bool().Draw(t, "control plane") {
				n.apiServer = at(33, 34)
				n.kubelet = n.apiServer
			}
			nodes = append(nodes, n)
		}
		target := at(33, 35)
		if checkSkew(nodes, target) != nil || !withinPolicy(nodes) {
			return
		}
		accepted++
		for i := range nodes {
			if n := &nodes[i]; n.chosen {
				if n.kubelet.GreaterThan(target) || n.apiServer != nil && n.apiServer.Minor()+1 < target.Minor() {
					t.Fatalf("%+v goes down, or skips a minor", n)
				}
				if n.kubelet = target; n.apiServer != nil {
					n.apiServer = target
				}
			}
			if !withinPolicy(nodes) {
				t.Fatalf("after node %d the cluster is %+v", i, nodes)
			}
		}
	})
	if accepted == 0 {
		t.Error("no upgrade was accepted")
	}
}

func TestWhatWouldBreakAnUpgradeIsFoundOnTheHost(t *testing.T) {
	const pause = "812 /usr/bin/kubelet --config=/x --pod-infra-container-image=pause:3.10"
	for name, c := range map[string]struct {
		facts    map[string]string
		minor    uint
		cgroupV1 bool
		want     string
	}{
		"kubeadm's own pause flag":   {map[string]string{"running": pause}, 35, false, ""},
		"the user's pause flag":      {map[string]string{"running": pause, "configured": `KUBELET_EXTRA_ARGS="--pod-infra-container-image=x"`}, 35, false, "remove --pod-infra-container-image"},
		"that flag a version before": {map[string]string{"configured": "KUBELET_EXTRA_ARGS=--pod-infra-container-image=x"}, 34, false, ""},
		"a flag's namesake":          {map[string]string{"running": "1 kubelet --container-runtime-endpoint=unix:///run/x"}, 34, false, ""},
		"an underscore":              {map[string]string{"running": "1 kubelet --log_cadvisor_usage"}, 37, false, "remove --log-cadvisor-usage"},
		"cgroup v1":                  {map[string]string{"cgroups": "tmpfs"}, 35, false, "uses cgroup v1"},
		"cgroup v1, allowed":         {map[string]string{"cgroups": "tmpfs"}, 35, true, ""},
		"cgroup v1 before 1.35":      {map[string]string{"cgroups": "tmpfs"}, 34, false, ""},
		"kubespray's programs":       {map[string]string{"packaged": "/usr/local/bin/kubeadm"}, 34, false, "from packages"},
		"a failed comparison":        {map[string]string{"difference": "error: no admin.conf"}, 34, false, "no admin.conf"},
		"a hand edit":                {map[string]string{"difference": "--- a\n+++ b\n-    - --encryption-provider-config=/hunter2\ncompared"}, 34, false, "put --encryption-provider-config into"},
		"a changed value":            {map[string]string{"difference": "-    - --bind-address=0.0.0.0\n+    - --bind-address=127.0.0.1\ncompared"}, 34, false, "put --bind-address into"},
		"a moved flag":               {map[string]string{"difference": "-    - --a=1\n@@\n+    - --a=1\n+    - --new=2\ncompared"}, 34, false, ""},
		"etcd's quota":               {map[string]string{"etcd": "    - --name=m1\n    - --quota-backend-bytes=8000000000\n"}, 34, false, "put etcd's --quota-backend-bytes into"},
		"etcd's metrics":             {map[string]string{"etcd": "    - --listen-metrics-urls=http://0.0.0.0:2381\n"}, 34, false, "--listen-metrics-urls"},
		"etcd's stored quota":        {map[string]string{"etcd": "    - --quota-backend-bytes=8", "etcdArgs": `[{"name":"quota-backend-bytes"}]`}, 34, false, ""},
		"a patched flag":             {map[string]string{"difference": "-    - --profiling=false\ncompared", "patches": `value: "--profiling=false"`}, 34, false, ""},
	} {
		facts := map[string]string{"packaged": "/usr/bin/kubeadm", "cgroups": "cgroup2fs"}
		maps.Copy(facts, c.facts)
		got := ""
		if unfit := unfitForUpgrade(facts, c.minor, c.cgroupV1); unfit != nil {
			got = unfit.Error()
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSystemIsKnownByItsRelease(t *testing.T) {
	for release, want := range map[string]string{
		"ID=ubuntu\nID_LIKE=debian":                        "apt",
		"ID=\"amzn\"\r\nID_LIKE=\"fedora\"\r\n":            "dnf",
		"ID=\"sles\"\nID_LIKE=\"suse\"":                    "zypper",
		"ID=alpine":                                        "none of apt",
		"ID=fedora\nPRETTY_NAME=\"Fedora CoreOS 41\"":      "rpm-ostree",
		"ID_LIKE=suse\nPRETTY_NAME=\"SUSE Linux Micro 6\"": "transactional-update",
	} {
		s := systemOf(map[string]string{"system": release, "flock": "flock from util-linux 2.38"})
		got := s.manager
		if unfit := s.unfit(rollout.HostUpdate{Packages: true}); unfit != nil {
			got = unfit.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", release, got, want)
		}
	}
}

func TestRepositoryLoginIsLeftOutOfTheCause(t *testing.T) {
	got := causeIn(lastLines("Get:1\r\nE: Failed to fetch https://user:hunter2@mirror.invalid/a.deb\nDone"))
	if got != "E: Failed to fetch https://mirror.invalid/a.deb" {
		t.Error(got)
	}
}
