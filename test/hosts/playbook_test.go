package hosts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

// playbook starts the kubelets of a group, and has a step after that. Like OKD 3.11's, it takes its hosts
// from groups, which --limit does not filter, wants facts of each, and for nodes refuses any new master.
const playbook = `
- hosts: new_masters:new_nodes:new_workers
  gather_facts: false
  tasks:
    - set_fact: {distribution: known}
- hosts: GROUP
  gather_facts: false
  tasks:
    - name: Refuse new masters
      assert:
        that: "'GROUP' == 'new_masters' or not groups.new_masters | default([])"
    - name: Run variable sanity checks
      assert:
        that: hostvars[item].distribution is defined
      loop: "{{ groups.new_nodes | default([]) + groups.new_workers | default([]) }}"
    - name: Start the kubelet
      raw: systemctl start kubelet
    - name: Configure the storage
      raw: "mkdir {{ storage | default('/storage') }}"
`

// playbooks installs a release's playbooks, given by their groups, and returns the flag that names them.
func (w world) playbooks(release string, paths map[string]string) string {
	for _, program := range []string{"ansible-playbook", "ssh"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("POOLWRIGHT_RACK") != "" {
			w.T.Fatal(err)
		} else if err != nil {
			w.T.Skipf("needs %s, which sandbox/rack/install installs", program)
		}
	}
	for group, path := range paths {
		w.Write("openshift-ansible/playbooks/"+path, strings.ReplaceAll(playbook, "GROUP", group))
	}
	// No ssh is to outlive the test.
	w.Write("openshift-ansible/ansible.cfg", "[defaults]\nlocal_tmp = tmp\n[ssh_connection]\nssh_args = -o ControlMaster=no\n")
	version := release
	// The spec file of every branch of OKD 4 says so.
	if strings.HasPrefix(release, "4.") {
		version = "4.1"
	}
	return "--playbooks=" + filepath.Dir(w.Write("openshift-ansible/openshift-ansible.spec", "Version: "+version+".0\n"))
}

const okd3 = "[OSEv3:children]\nmasters\nnodes\nnew_masters\nnew_nodes\n"

func TestPlaybooksRunForMastersAndThenForNodes(t *testing.T) {
	const settings = "[OSEv3:vars]\nopenshift_https_proxy=http://proxy.invalid\nopenshift_no_proxy=m2\n"
	const labelled = "w1 openshift_node_labels=\"{'region': 'primary'}\"\n"
	w := begin(t, okd3+settings+"[new_masters]\nm2\n[new_nodes]\nm2\n"+labelled+"w2\n", "m2", "w1", "w2")
	w.poseAsOKD("3.7")
	flag := w.playbooks("3.7", map[string]string{"new_masters": "byo/openshift-master/scaleup.yml", "new_nodes": "byo/openshift-node/scaleup.yml"})
	w.edit("w2", func(s *simhost.State) { s.Fails["systemctl"] = "no such unit" })
	w.Must(1, w.Command("scaleup --yes", flag), "(OKD 3.7)", "w1  installing  task Start the kubelet", "m2 is Ready as node m2, and now in masters and nodes",
		"w2: the playbook failed: task Start the kubelet: non-zero return code", "add w1 to NO_PROXY in /etc/sysconfig/*-master* on m1")
	w.want("the inventory", "[masters]\nm1\nm2\n[nodes]\nn1\nm2\n"+labelled+okd3+settings+"[new_masters]\n[new_nodes]\nw2\n", w.Listed())
	w.want("the cordons", []bool{true, false}, []bool{w.Node("m2").Spec.Unschedulable, w.Node("w1").Spec.Unschedulable})
	w.want("w1's region", "primary", w.Node("w1").Labels["region"])
	w.want("the hosts that were logged in to", "m2 w1 w2", w.touched(""))
}

func TestPlaybookOfOKD4AddsTheChosenWorker(t *testing.T) {
	w := begin(t, "[workers]\n[new_workers]\nw1\nw10\n", "w1", "w10")
	w.poseAsOKD("4.14")
	flag := w.playbooks("4.14", map[string]string{"new_workers": "scaleup.yml"})
	w.Must(1, w.Command("scaleup --yes w1", flag), "cannot be found out; if they are for 4.14, pass --playbook-release 4.14")
	w.Must(0, w.Command("scaleup --yes w1 --playbook-release 4.14", flag), "now in workers")
	w.wantNodes("m1 n1 w1")
}

func TestPlaybookGetsAnInventoryMadeOfTheInstallerFile(t *testing.T) {
	w := begin(t, "", "w1")
	w.poseAsOKD("3.9")
	file := w.installer("  - connect_to: w1\n    roles: [node]\n")
	line := rig.Line("hosts scaleup -u -c", file, w.playbooks("3.9", map[string]string{"new_nodes": "openshift-node/scaleup.yml"}))
	w.edit("w1", func(s *simhost.State) { s.Fails["mkdir /storage"] = "no space" })
	w.Must(1, line, "task Configure the storage")
	w.edit("w1", func(s *simhost.State) { clear(s.Fails) })
	w.Must(0, line, "task Configure the storage", "w1 is Ready")
	w.Must(0, line, "There are no new hosts")
}

func TestPlaybooksAndVariablesMustSuitTheRelease(t *testing.T) {
	const more = okd3 + "[new_masters]\n[new_nodes]\nw1 openshift_hostname=w1 openshift_node_labels={}\n"
	w := begin(t, more, "w1")
	flag := w.playbooks("3.9", map[string]string{"new_nodes": "openshift-node/scaleup.yml"})
	w.poseAsOKD("3.11")
	w.Must(1, w.Command("scaleup --yes", flag), "are for release 3.9, and cluster okd runs 3.11",
		"hosts:12: openshift_hostname is refused", "hosts:12: openshift_node_labels is refused", "set openshift_node_group_name")
	w.poseAsOKD("3.10")
	w.Must(1, w.Command("scaleup --yes", flag), "OKD 3.10 needs a node group")
	// prerequisites.yml takes the override only on Azure.
	w.List(rig.Founders + okd3 + "[new_masters]\n[new_nodes]\nw1 openshift_kubelet_name_override=w1 openshift_node_group_name=node-config-compute\n")
	w.Must(1, w.Command("scaleup --yes", flag), "hosts:12: openshift_kubelet_name_override is refused")
	w.List(w.Listed() + "[OSEv3:vars]\nopenshift_cloudprovider_kind=azure\n")
	w.Must(0, w.Command("scaleup --dry-run --playbook-release 3.10", flag))
	w.poseAsOKD("4.19")
	w.Must(1, w.Command("scaleup --yes", flag), "OKD 4.19 takes no RHEL workers")
	w.want("the hosts that a playbook ran on", "", w.touched("systemctl"))
}

func TestPlaybookThatFailedLateRunsAgain(t *testing.T) {
	const more = okd3 + "[new_masters]\n[new_nodes]\nw1 openshift_node_group_name=node-config-compute\nlater\n"
	w := begin(t, more, "w1")
	w.poseAsOKD("3.11")
	w.Write("group_vars/new_nodes.yml", "storage: '{{ inventory_dir }}/disk'\n")
	line := w.Command("scaleup --yes w1", w.playbooks("3.11", map[string]string{"new_nodes": "openshift-node/scaleup.yml"}))
	w.edit("w1", func(s *simhost.State) { s.Fails["mkdir "+w.Site.Dir+"/disk"] = "no space" })
	for range 2 {
		w.Must(1, line, "the playbook failed: task Configure the storage")
		w.wantNodes("m1 n1 w1")
		w.want("the inventory", rig.Founders+more, w.Listed())
	}
	w.edit("w1", func(s *simhost.State) { clear(s.Fails) })
	w.Must(0, line, "now in nodes")
}
