package hosts_test

import (
	"crypto/ed25519"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

const bootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"

// request asks, as a user, for a node's client certificate, or with addresses for its serving one.
func (w world) request(name, user, node string, addresses ...string) {
	spec := certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName, Usages: []certificatesv1.KeyUsage{"digital signature", "client auth"},
	}
	var names []string
	var ips []net.IP
	for _, address := range addresses {
		names, ips = []string{node}, append(ips, net.ParseIP(address))
		spec.SignerName, spec.Usages[1] = certificatesv1.KubeletServingSignerName, "server auth"
	}
	_, key, err := ed25519.GenerateKey(nil)
	w.Check(err)
	spec.Request, err = cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, names, ips)
	w.Check(err)
	config := rest.CopyConfig(w.Plane.Config)
	// The sandbox has no roles for kubelets.
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:nodes", "system:masters"}}
	client, err := kubernetes.NewForConfig(config)
	w.Check(err)
	_, err = client.CertificatesV1().CertificateSigningRequests().Create(w.T.Context(),
		&certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	w.Check(err)
}

func (w world) decided() string {
	list, err := w.Plane.Client.CertificatesV1().CertificateSigningRequests().List(w.T.Context(), metav1.ListOptions{})
	w.Check(err)
	var names []string
	for _, csr := range list.Items {
		for _, condition := range csr.Status.Conditions {
			names = append(names, csr.Name+"="+string(condition.Type))
		}
	}
	return strings.Join(names, " ")
}

func TestApproverApprovesTheTwoRequestsOfAnExpectedHostAndNoOther(t *testing.T) {
	for _, way := range []string{"reachable", "not yet booted"} {
		t.Run(way, func(t *testing.T) {
			const address = "192.0.2.12"
			w := begin(t, "[new_workers]\nw1.example.com ip="+address+"\n", "w1.example.com")
			if way != "reachable" {
				w.edit("w1.example.com", func(s *simhost.State) { s.Password = "it lets nobody in" })
			}
			w.poseAsOKD("4.19")
			const node, self = "w1.example.com", "system:node:w1.example.com"
			w.request("unlisted", bootstrapper, "w10.example.com")
			w.request("from-a-pod", "system:serviceaccount:shop:default", node)
			w.request("short-name", bootstrapper, "w1")
			running := w.Begin(t.Context(), w.Command("scaleup --yes")...)
			w.Await(running, "short-name is left alone, as it is for w1, and w1.example.com is expected")
			w.request("client", bootstrapper, node)
			w.Await(running, "approved the client request client")

			w.Check(w.Site.Host(node).Join(t.Context(), machine.Spec{}, false))
			w.Await(running, "the serving request of "+node)
			w.request("client-again", bootstrapper, node)
			w.request("from-a-neighbour", "system:node:n1", node, address)
			w.request("of-a-neighbour", "system:node:n1", "n1", w.state("n1").Address)
			w.request("with-an-extra-address", self, node, address, "192.0.2.1")
			w.Await(running, "with-an-extra-address is left alone, as it also claims 192.0.2.1")
			w.request("serving", self, node, address)
			w.Finish(running, "by approving their certificates", node+" is Ready")
			w.want("the decisions", "client=Approved serving=Approved", w.decided())
		})
	}
}

func TestApproverFailsAHostWhoseKeyHasChanged(t *testing.T) {
	w := begin(t, "[new_workers]\nw1 ip=192.0.2.12\n", "w1")
	w.poseAsOKD("4.19")
	w.Write(".ssh/known_hosts", "")
	_, _, err := w.Site.Keys.NewHostKey(fmt.Sprint("127.0.0.1:", w.Site.Host("w1").Port))
	w.Check(err)
	w.Must(1, w.Command("scaleup --dry-run"), "Failed checks:", "is not the one in known_hosts")
}

func TestApproverRefusesTwoKeysForOneName(t *testing.T) {
	w := begin(t, "[new_workers]\nw1\n", "w1")
	w.poseAsOKD("4.19")
	w.request("one", bootstrapper, "w1")
	w.request("another", bootstrapper, "w1")
	w.Must(1, w.Command("scaleup --yes --timeout 15s"), "another and one", "different keys")
	w.want("the decisions", "", w.decided())
}

func TestApproverLeavesAnOldRequestAlone(t *testing.T) {
	const age = 20 * time.Hour
	w := begin(t, "[new_workers]\nw1\n", "w1")
	w.request("old", bootstrapper, "w1")
	w.poseAsVersion("v1.34.3", age)
	w.edit("w1", func(s *simhost.State) { s.Skew = age })
	ctx, cut := rig.CutOff(t.Context())
	running := w.Begin(ctx, w.Command("scaleup --yes --method approve")...)
	w.Eventually("a decision", func() bool { return running.Said("old is left alone") || w.decided() != "" })
	cut()
	running.Wait()
	w.want("the decisions", "", w.decided())
}

func TestApprovalFromAHostsFormerLifeDoesNotCount(t *testing.T) {
	w := begin(t, "[new_workers]\nw1\n", "w1")
	w.poseAsOKD("4.19")
	w.request("former", "system:node:w1", "w1", w.state("w1").Address)
	requests := w.Plane.Client.CertificatesV1().CertificateSigningRequests()
	csr, err := requests.Get(t.Context(), "former", metav1.GetOptions{})
	w.Check(err)
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: "True", LastUpdateTime: metav1.NewTime(time.Now().Add(-30 * time.Minute)),
	}}
	_, err = requests.UpdateApproval(t.Context(), csr.Name, csr, metav1.UpdateOptions{})
	w.Check(err)
	w.Check(w.Site.Host("w1").Join(t.Context(), machine.Spec{}, false))
	running := w.Begin(t.Context(), w.Command("scaleup --yes")...)
	w.Await(running, "the serving request of w1")
	w.request("serving", "system:node:w1", "w1", w.state("w1").Address)
	w.Finish(running, "approved the serving request serving")
}
