package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// bootPatience lets a machine boot from its image and install itself.
const bootPatience = time.Hour

// approvalJoin is for hosts that start their own kubelet, and only need their certificates.
type approvalJoin struct{ *Scaleup }

func (j *approvalJoin) checkCluster(context.Context) {
	j.check(j.Cluster.canApprove())
}

// checkHost asks the host for its names if it can. One that has yet to boot is taken at the inventory's word.
func (j *approvalJoin) checkHost(ctx context.Context, a *Addition) {
	if a.ControlPlane {
		a.fail("a control-plane host cannot join by certificate approval; take it out of %s", newMasters)
	}
	if _, err := targetOf(a.host); err != nil {
		a.check(err)
		return
	}
	err := j.meet(ctx, a)
	if err == nil {
		j.checkBasics(a)
		return
	}
	if errors.Is(err, remote.ErrHostKeyChanged) {
		a.check(err)
		return
	}
	a.Node = strings.ToLower(cmp.Or(a.override, a.Host))
	if a.facts.addresses = slices.DeleteFunc(aliasesOf(a.host), func(alias string) bool { return !isAddress(alias) }); len(a.facts.addresses) == 0 {
		a.facts.addresses, _ = net.DefaultResolver.LookupHost(ctx, a.Node) // None is a failure below.
	}
	if len(a.facts.addresses) == 0 {
		a.fail("its address is not known, so its serving certificate cannot be checked; set ip for it, or add it to DNS")
	}
	if j.Cluster.node(a.Node) != nil {
		a.Stage = Registered
	}
	a.warn("it is not checked, and is expected as %s at %s: %v", a.Node, strings.Join(a.facts.addresses, ", "), err)
}

// join waits for all hosts at once, since each is only a question to the API now and then.
func (j *approvalJoin) join(ctx context.Context) {
	var hosts sync.WaitGroup
	for _, a := range j.Pending() {
		hosts.Go(func() { j.conclude(ctx, a, j.finish(ctx, a, clientRequest, servingRequest)) })
	}
	hosts.Wait()
}

// approve approves a host's requests of one kind, until it has that certificate.
func (s *Scaleup) approve(ctx context.Context, a *Addition, kind requestKind) error {
	id := identity{a.Node, append(a.names(), a.facts.name)}
	return pool.Await(ctx, bootPatience, s.board.phase(a.Host, "approving", ""), func() (string, error) {
		node, err := s.Cluster.findNode(ctx, a.Node)
		if err != nil {
			return fmt.Sprintf("the API server (%v)", err), nil
		}
		// Once a Node exists, whoever asks to bootstrap under its name is someone else.
		if kind == clientRequest && node != nil {
			return "", nil
		}
		r, err := s.review(ctx, id, kind, node)
		switch {
		case err != nil:
			return "", err
		case r.approved && kind == clientRequest:
			return "node " + a.Node + " to register", nil
		case r.approved:
			return "", nil
		case r.objection != "":
			return fmt.Sprintf("a %s request to approve (%s)", kind.name, r.objection), nil
		// Approved requests are deleted after an hour, and a kubelet without its certificate keeps asking.
		case node != nil && s.Cluster.now().Sub(node.CreationTimestamp.Time) > time.Hour:
			return "", nil
		case r.abandoned != "":
			return fmt.Sprintf("a %s request to approve (%s is left alone, as no kubelet waits for one so old)", kind.name, r.abandoned), nil
		}
		return fmt.Sprintf("the %s request of %s", kind.name, a.Node), nil
	})
}

// review approves those of the identity's requests that are fit. The node is nil until it has registered.
func (s *Scaleup) review(ctx context.Context, id identity, kind requestKind, node *corev1.Node) (review, error) {
	list, err := s.Cluster.client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{FieldSelector: "spec.signerName=" + kind.signer})
	if apierrors.IsForbidden(err) {
		return review{}, s.Cluster.explain("listing certificate requests", err)
	} else if err != nil {
		return review{objection: s.Cluster.explain("listing certificate requests", err).Error()}, nil
	}
	r, err := id.review(kind, list.Items, node, s.Cluster.now())
	for _, csr := range r.fit {
		switch err := s.grant(ctx, csr); {
		case err == nil:
			r.approved = true
			s.board.sink.Note(fmt.Sprintf("approved the %s request %s of %s", kind.name, csr.Name, id.node))
		case apierrors.IsForbidden(err):
			return r, s.Cluster.explain("approving "+csr.Name, err)
		default:
			r.objection = s.Cluster.explain("approving "+csr.Name, err).Error()
		}
	}
	return r, err
}

func (s *Scaleup) grant(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "PoolwrightScaleup", Message: "The host is listed as new in the inventory.",
	}}
	_, err := s.Cluster.client.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, csr.Name, csr, metav1.UpdateOptions{})
	return err
}
