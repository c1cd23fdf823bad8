package hosts_test

import (
	"strings"
	"testing"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestRemovalDrainsResetsDeletesAndUnlists(t *testing.T) {
	w := begin(t, "[new_nodes]\nw[1:3] # rack 7\n", "w1", "w2", "w3")
	w.scaleup(0)
	w.Occupy("shop", workload.Pod{}, "w2")
	w.Must(0, w.Command("remove w2 --dry-run"), "drain, reset, delete the Node, unlist", "1 eviction")
	w.Must(1, w.Command("remove w2"), "pass --yes")
	w.wantNodes("m1 n1 w1 w2 w3")

	w.Must(0, w.Command("remove w2 --yes"), "w2 has left cluster sandbox")
	w.wantNodes("m1 n1 w1 w3")
	w.want("the resets", 1, w.state("w2").Resets)
	w.want("the undrained pods", []string(nil), w.Site.Undrained())
	w.want("the inventory", rig.Founders+"w1 # rack 7\nw3 # rack 7\n[new_nodes]\n", w.Listed())
	w.Must(0, w.Command("remove w2 --yes"), "There is no host to remove")
}

func TestRemovalStopsAtADisruptionBudget(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\n", "w1")
	w.scaleup(0)
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("shop", "0")))
	w.Occupy("shop", workload.Pod{}, "w1")
	w.Must(3, w.Command("remove w1 --yes"), "default/shop")
	w.want("the hosts that were reset", "", w.touched("kubeadm reset"))
}

func TestRemovalNeverBreaksQuorum(t *testing.T) {
	w := begin(t, "", "m2", "m3")
	w.Must(1, w.Command("remove m1 --yes"), "can leave only while another stays")
	w.addMasters("m2", "m3")
	w.Site.EditMembers(func(m *simhost.Member) bool { m.Healthy = m.Name != "m3"; return true })
	w.Check(machine.PowerOff(t.Context(), w.Plane.Client, "m3"))
	w.Must(1, w.Command("remove m2 --yes"), "1 of 2 members healthy, which is no quorum; first mend or remove m3")
	w.wantMembers("m1 m2 m3")

	w.edit("m3", func(s *simhost.State) { s.Password = "it no longer lets us in" })
	w.Must(1, w.Command("remove m3 --yes"), "pass --skip-reset")
	w.Must(0, w.Command("remove m3 --yes --skip-reset"))
	w.wantMembers("m1 m2")
	w.wantNodes("m1 m2 n1")
	w.want("the hosts that were reset", "", w.touched("kubeadm reset"))
}

func TestRemovalResetsNoOtherMachine(t *testing.T) {
	w := begin(t, "")
	w.edit("n1", func(s *simhost.State) { s.Files[simhost.MachineID] = "another" })
	w.Must(1, w.Command("remove n1 --yes"), "the machine at its address is not that of node n1")
	w.wantUnchanged("")
}

func TestRemovalWithNoLoginTrustsNoShortName(t *testing.T) {
	w := begin(t, "")
	w.List("[masters]\nm1\n[nodes]\nn1.dc2.example.com\n")
	w.Must(1, w.Command("remove n1.dc2.example.com --yes --skip-reset"), "name the node instead")
	w.wantNodes("m1 n1")
	w.Must(0, w.Command("remove n1 --yes --skip-reset"))
	w.wantNodes("m1")
}

func TestRemovalSparesTheAPIsOwnHostAndAnExternalEtcdMember(t *testing.T) {
	w := begin(t, "[etcd]\nn1\n", "m2")
	w.addMasters("m2")
	api, _, _ := strings.Cut(simhost.Endpoint, ":")
	w.List(strings.Replace(w.Listed(), "m2", "m2 access_ip="+api, 1))
	w.Must(1, w.Command("remove m2 --yes"), "every node reaches the API at its address "+api)

	w.configure("etcd: {external: {endpoints: ['https://n1:2379']}}\n")
	w.Must(1, w.Command("remove n1 --yes"), "an etcd member that kubeadm does not manage")
	w.List(strings.Replace(w.Listed(), "[etcd]\nn1\n", "", 1))
	w.Must(1, w.Command("remove n1 --yes"), "an etcd member that kubeadm does not manage")
	w.wantNodes("m1 m2 n1")
}

// kubeadm reset only warns if it cannot remove the member, and then stops it and wipes its data.
func TestOneOfTwoMastersLeavesEtcdBeforeItIsReset(t *testing.T) {
	w := begin(t, "", "m2")
	w.addMasters("m2")
	w.edit("m2", func(s *simhost.State) { s.Fails["leave etcd"] = "" })
	w.Must(0, w.Command("remove m2 --yes --timeout 30s"), "drain, leave etcd, reset")
	w.want("etcd", []simhost.Member{{Name: "m1", Address: w.state("m1").Address, Healthy: true}}, w.Site.Members())
	if _, left := w.state("m2").Files[simhost.EtcdData]; left {
		t.Error("m2 keeps its copy of the cluster's secrets, and cannot join again")
	}
}

func TestMemberUnderAnotherNameLeavesEtcdToo(t *testing.T) {
	w := begin(t, "", "m2")
	w.addMasters("m2")
	w.Site.EditMembers(func(m *simhost.Member) bool { m.Name, m.Peer = "etcd-"+m.Name, m.Name+".etcd.invalid"; return true })
	w.Must(0, w.Command("remove m2 --yes"))
	w.wantMembers("etcd-m1")
}

// kubeadm's guide maps controlPlaneEndpoint to the first master in DNS, until there is a load balancer.
func TestMasterStaysWhileTheEndpointLeadsOnlyToIt(t *testing.T) {
	w := begin(t, "", "m2", "m3")
	w.addMasters("m2", "m3")
	m2, m3 := w.state("m2").Address, w.state("m3").Address
	w.Site.PointEndpointAt(m2)
	w.Must(1, w.Command("remove m2 --yes"), "every node reaches the API at", m2)
	w.Must(1, w.Command("remove m2 --yes --skip-reset"), "every node reaches the API at")
	w.Site.PointEndpointAt()
	w.Must(1, w.Command("remove m2 --yes"), "does not resolve")
	w.Site.PointEndpointAt(m2, m3)
	w.Must(1, w.Command("remove m2 m3 --yes"), "every node reaches the API at")
	w.wantMembers("m1 m2 m3")
	w.Must(0, w.Command("remove m2 --yes"), "take "+m2+" out of")
}

func TestMasterWithAFloatingAddressLeavesIfAnotherTakesItOver(t *testing.T) {
	const floating = "192.0.2.100"
	w := begin(t, "", "m2")
	w.addMasters("m2")
	w.Site.PointEndpointAt(floating)
	w.edit("m2", func(s *simhost.State) { s.MoreAddresses = floating })
	w.edit("m1", func(s *simhost.State) {
		s.Files["/etc/kubernetes/manifests/etcd.yaml"] = "m2=https://" + floating + ":2380"
	})
	w.Must(1, w.Command("remove m2 --yes"), "every node reaches the API at")
	w.edit("m1", func(s *simhost.State) {
		s.Files["/etc/keepalived/keepalived.conf"] = "virtual_ipaddress { " + floating + "/24 }"
	})
	w.Must(0, w.Command("remove m2 --yes"))
}

func TestHostWhoseNodeHasAnUnknownNameIsDrained(t *testing.T) {
	w := begin(t, "w1\n", "w1")
	w.Check(w.Site.Host("w1").Join(t.Context(), machine.Spec{Name: "asset-4711"}, false))
	w.Occupy("shop", workload.Pod{}, "asset-4711")
	w.Must(0, w.Command("remove w1 --yes"))
	w.want("the undrained pods", []string(nil), w.Site.Undrained())
	w.wantNodes("m1 n1")
}
