package hosts_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

func TestWorkerFollowsKubespraysCertificatesDir(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\n", "w1")
	w.configure("certificatesDir: /etc/kubernetes/ssl\n")
	w.scaleup(0, "w1 is Ready")
	w.Must(0, w.Command("remove w1 --yes"))
	if _, left := w.state("w1").Files["/etc/kubernetes/ssl/ca.crt"]; left {
		t.Error("the CA is left, so kubeadm would refuse the host next time")
	}
}

// runEtcd makes members of some hosts as kubespray does by default: outside kubeadm, with a certificate
// for each host, and with only the first master's in the stored configuration.
func (w world) runEtcd(hosts ...string) {
	w.Site.EditMembers(func(*simhost.Member) bool { return false })
	var endpoints []string
	for i, host := range hosts {
		address := w.state(host).Address
		endpoints = append(endpoints, "'https://"+address+":2379'")
		w.Site.AddMember(simhost.Member{Name: fmt.Sprint("etcd", i+1), Address: address, Healthy: true})
		w.edit(host, func(s *simhost.State) {
			admin := "/etc/ssl/etcd/ssl/admin-" + host
			s.Files[admin+".pem"] = ""
			s.Files["/etc/etcd.env"] = "ETCDCTL_ENDPOINTS=https://127.0.0.1:2379\nETCDCTL_CACERT=/etc/ssl/etcd/ssl/ca.pem\nETCDCTL_KEY=" + admin + "-key.pem\nETCDCTL_CERT=" + admin + ".pem\n"
		})
	}
	w.configure("etcd: {external: {endpoints: [" + strings.Join(endpoints, ", ") + "], certFile: /etc/ssl/etcd/ssl/node-m1.pem}}\n")
}

func (w world) setHealth(member string, healthy bool) {
	w.Site.EditMembers(func(m *simhost.Member) bool {
		m.Healthy = m.Healthy && m.Name != member || m.Name == member && healthy
		return true
	})
}

func TestRollWaitsForKubespraysEtcd(t *testing.T) {
	w := begin(t, "", "m2", "m3")
	w.addMasters("m2", "m3")
	w.runEtcd("m1", "m2", "m3")
	file := w.PoolFile("masters", w.Group("masters"))
	w.Must(0, rig.Line("apply --yes -f", file))
	w.setHealth("etcd3", false)
	running := w.Begin(t.Context(), rig.Line("roll --yes --node m2 -f", file)...)
	w.Await(running, "etcd to be healthy on etcd3")
	w.want("the hosts that were updated", "", w.touched("apt-get"))
	w.setHealth("etcd3", true)
	w.Finish(running)
}

func TestEtcdIsCheckedAgainBeforeTheReboot(t *testing.T) {
	w := begin(t, "", "m2", "m3")
	w.addMasters("m2", "m3")
	file := w.PoolFile("masters", w.Group("masters"))
	w.Must(0, rig.Line("apply --yes -f", file))
	// m3 fails while the command runs on m2, whose reply is held up until then.
	w.Site.Break(simhost.Fault{
		Hits:      once(func(c simhost.Call) bool { return strings.Contains(c.Input, "apt-get") }),
		LoseReply: true, OnHit: func() { w.setHealth("m3", false) },
	})
	running := w.Begin(t.Context(), rig.Line("roll --yes --node m2 -f", file)...)
	w.Await(running, "etcd to be healthy on m3")
	w.want("the reboots", 0, w.state("m2").Reboots)
	w.setHealth("m3", true)
	w.Finish(running)
}

func once(hits func(simhost.Call) bool) func(simhost.Call) bool {
	done := false
	return func(c simhost.Call) bool {
		hit := !done && hits(c)
		done = done || hit
		return hit
	}
}

func TestEtcdMembersOnWorkersRebootSingly(t *testing.T) {
	rack := []string{"r1", "r2", "r3"}
	w := begin(t, "[etcd:children]\nrack\n[rack]\nr[1:3]\n", rack...)
	for _, name := range rack {
		w.Check(w.Site.Host(name).Join(t.Context(), machine.Spec{}, false))
		w.edit(name, func(s *simhost.State) { s.RebootsAfter = 2 * time.Second })
	}
	w.runEtcd(rack...)
	file := w.PoolFile("rack", w.Group("rack"))
	w.Must(0, rig.Line("apply --yes -f", file))
	members := w.Site.Hosts()[2:]
	var updated []*simhost.Host
	w.Site.Break(simhost.Fault{Hits: func(call simhost.Call) bool {
		if strings.Contains(call.Input, "apt-get") {
			for _, earlier := range updated {
				if earlier.State().Reboots == 0 {
					t.Errorf("%s is updated while %s has yet to reboot", call.Host, earlier.Name)
				}
			}
			updated = append(updated, members[slices.Index(rack, call.Host)])
		}
		return false
	}})
	w.Must(0, rig.Line("roll --yes --max-unavailable 2 -f", file))
	w.want("the updates", "r1 r2 r3", w.touched("apt-get"))
}
