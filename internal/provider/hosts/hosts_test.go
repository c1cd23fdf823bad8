package hosts

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/util/cert"

	"poolwright.dev/poolwright/internal/kubeadm"
)

func rosterOf(t *testing.T, text string) *Roster {
	t.Helper()
	file := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := Read(t.Context(), Files{Inventory: file})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMoreThanTwoThousandNodesWarns(t *testing.T) {
	r := rosterOf(t, "[nodes]\n[new_nodes]\nw1\n")
	for had, warnings := range map[int]int{1999: 0, 2000: 1} {
		c := &Cluster{Kind: Kubeadm, nodes: make([]corev1.Node, had)}
		s := &Scaleup{Cluster: c, roster: r, Additions: []*Addition{newAddition(r.Hosts[0], c)}}
		if s.checkInventory(); len(s.Warnings) != warnings || len(s.Failures) > 0 {
			t.Errorf("with %d nodes: %q and %q", had, s.Warnings, s.Failures)
		}
	}
}

func TestMastersFollowTheirReleasesDefault(t *testing.T) {
	r := rosterOf(t, "[new_masters]\nplain\nopen openshift_schedulable=true\nmisspelt openshift_scheduleable=False\n")
	for release, want := range map[string][]bool{"3.7": {true, false, true}, "3.9": {false, false, true}, "3.11": {false, false, true}} {
		for i, host := range r.Hosts {
			if got := newAddition(host, &Cluster{Kind: OKD3, Release: release}).Cordoned; got != want[i] {
				t.Errorf("on %s, %s is cordoned: %t", release, host.Name, got)
			}
		}
	}
}

func TestNodeGroupsGiveLabels(t *testing.T) {
	for text, want := range map[string]string{
		"h openshift_node_group_name=node-config-master-infra-crio":                                               "map[node-role.kubernetes.io/infra:true node-role.kubernetes.io/master:true]",
		"h openshift_node_group_name=gpu\n[all:vars]\nopenshift_node_groups=[{'name': 'gpu', 'labels': ['a=b']}]": "map[a:b]",
	} {
		if role, err := roleOf(rosterOf(t, text).Hosts[0]); err != nil || fmt.Sprint(role.Labels) != want {
			t.Errorf("%q gives %v, %v", text, role.Labels, err)
		}
	}
}

func TestHostsFindTheirNodesAndNoNearMiss(t *testing.T) {
	c := &Cluster{}
	for _, name := range []string{"worker10", "a.example.com", "b", "c.example.org", "by-address"} {
		c.nodes = append(c.nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	c.nodes[4].Status.Addresses = []corev1.NodeAddress{{Address: "192.0.2.1"}}
	found := map[string]string{}
	for host, node := range c.nodesOf(rosterOf(t, "worker1\nA\nb.example.com\nc.example.com\nd ansible_host=192.0.2.1\n192.0.2.2\n").Hosts) {
		found[host] = node.Name
	}
	if got := fmt.Sprint(found); got != "map[A:a.example.com b.example.com:b d:by-address]" {
		t.Error(got)
	}
}

func TestKubeletMayLagThreeMinorsAndNeverLead(t *testing.T) {
	for kubelet, fits := range map[string]bool{"v1.30.9": false, "v1.31.0": true, "v1.34.9": true, "v1.35.0": false, "": false} {
		a := &Addition{facts: facts{kubelet: kubelet, kubeadm: "v1.34.0"}}
		if checkSkew(a, version.MustParseGeneric("1.34.3"), "v1.34.3"); (len(a.Failures) == 0) != fits {
			t.Errorf("kubelet %q: %q", kubelet, a.Failures)
		}
	}
}

func TestJoinConfigurationSuitsTheKubeadmAndHoldsNoRestrictedLabel(t *testing.T) {
	a := &Addition{Role: Role{Labels: map[string]string{
		"zone": "a", "node.kubernetes.io/x": "b", "example.com/kubernetes.io": "c", rolePrefix + "infra": "no", "x.k8s.io/y": "no",
	}}}
	const labels = "example.com/kubernetes.io=c,node.kubernetes.io/x=b,zone=a\n"
	for version, want := range map[string][]string{
		"v1.30.1": {"kubeadm.k8s.io/v1beta3", "node-labels: " + labels}, "v1.31.0": {"kubeadm.k8s.io/v1beta4", "- name: node-labels\n    value: " + labels},
	} {
		a.facts.kubeadm = version
		config, err := joinConfiguration(&kubeadm.Cluster{}, a, token{}, "")
		if err != nil || !strings.Contains(string(config), want[0]) || !strings.Contains(string(config), want[1]) {
			t.Errorf("for %s: %v\n%s", version, err, config)
		}
	}
}

func TestAnyDepartureFromAKubeletsRequestIsObjectedTo(t *testing.T) {
	type spec = certificatesv1.CertificateSigningRequestSpec
	type request = x509.CertificateRequest
	for name, change := range map[string]func(*spec, *request){
		"":            func(*spec, *request) {},
		"common name": func(_ *spec, r *request) { r.Subject.CommonName = "system:node:w10" },
		"group":       func(_ *spec, r *request) { r.Subject.Organization = []string{nodesGroup, "system:masters"} },
		"DNS name":    func(_ *spec, r *request) { r.DNSNames = append(r.DNSNames, "kubernetes") },
		"address":     func(_ *spec, r *request) { r.IPAddresses = append(r.IPAddresses, net.ParseIP("192.0.2.2")) },
		"no names":    func(_ *spec, r *request) { r.DNSNames, r.IPAddresses = nil, nil },
		"e-mail":      func(_ *spec, r *request) { r.EmailAddresses = []string{"a@example.com"} },
		"URI":         func(_ *spec, r *request) { r.URIs = []*url.URL{{Scheme: "spiffe"}} },
		"signer":      func(s *spec, _ *request) { s.SignerName = certificatesv1.KubeAPIServerClientSignerName },
		"requester":   func(s *spec, _ *request) { s.Username = bootstrapper },
		"its groups":  func(s *spec, _ *request) { s.Groups = nil },
		"usage":       func(s *spec, _ *request) { s.Usages = append(s.Usages, certificatesv1.UsageClientAuth) },
	} {
		s := spec{SignerName: "kubernetes.io/kubelet-serving", Username: "system:node:w1", Groups: []string{"system:nodes"}, Usages: []certificatesv1.KeyUsage{"server auth"}}
		r := request{Subject: pkix.Name{CommonName: "system:node:w1", Organization: []string{"system:nodes"}}, DNSNames: []string{"W1"}, IPAddresses: []net.IP{net.ParseIP("2001:db8::1")}}
		change(&s, &r)
		if why := (identity{"w1", []string{"w1", "2001:0db8::1"}}).objection(servingRequest, &s, &r); (why == "") != (name == "") {
			t.Errorf("with another %q, the objection is %q", name, why)
		}
	}
}

// client-go's certificate manager asks again, with a new key, after every 15 minutes without an answer.
func TestOnlyTheLatestRequestOfAWaitingKubeletIsApproved(t *testing.T) {
	now := time.Now()
	var requests []certificatesv1.CertificateSigningRequest
	for _, age := range []time.Duration{20 * time.Hour, 31 * time.Minute, 16 * time.Minute, time.Minute} {
		_, key, _ := ed25519.GenerateKey(nil)
		text, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:w1", Organization: []string{"system:nodes"}}, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		requests = append(requests, certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{Name: age.String(), CreationTimestamp: metav1.NewTime(now.Add(-age))},
			Spec:       certificatesv1.CertificateSigningRequestSpec{Request: text, SignerName: clientRequest.signer, Username: bootstrapper, Usages: []certificatesv1.KeyUsage{"client auth"}},
		})
	}
	if r, err := (identity{node: "w1"}).review(clientRequest, requests, nil, now); err != nil || len(r.fit) != 1 || r.fit[0].Name != "1m0s" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestUnpackedOKD4IsKnownByItsFolderAndNotItsSpecFile(t *testing.T) {
	for name, want := range map[string]string{"openshift-ansible-release-4.18": "4.18", "playbooks": ""} {
		folder := filepath.Join(t.TempDir(), name)
		if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, "openshift-ansible.spec"), []byte("Version:        4.1.0\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
		if got := installedRelease(t.Context(), folder); got != want {
			t.Errorf("%s is release %q, want %q", name, got, want)
		}
	}
}
