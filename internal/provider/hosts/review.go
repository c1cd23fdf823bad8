package hosts

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

// requestLife is how long a kubelet waits for a request. Then it makes another, with a new key, so one
// machine leaves many keys behind and has only one as young as this.
const requestLife = 15 * time.Minute

// review is what some certificate requests mean for one host.
type review struct {
	// fit are to be approved, and approved is set if one that counts already is.
	fit      []*certificatesv1.CertificateSigningRequest
	approved bool
	// objection says why a near miss is left alone, and abandoned names a request that is only too old.
	objection, abandoned string
}

func (id identity) review(kind requestKind, requests []certificatesv1.CertificateSigningRequest, node *corev1.Node, now time.Time) (r review, _ error) {
	var firstName string
	var firstKey []byte
	for i := range requests {
		csr := &requests[i]
		request, err := parseRequest(csr)
		if err != nil || shortName(strings.TrimPrefix(request.Subject.CommonName, nodeUserPrefix)) != shortName(id.node) {
			continue
		}
		why, live := id.objection(kind, &csr.Spec, request), now.Sub(csr.CreationTimestamp.Time) < requestLife
		switch approvedAt, isApproved := approvalOf(csr); {
		case isApproved:
			// A person may have approved by hand what we would not. What is older than the Node was for its forerunner.
			counts := node == nil && live || node != nil && !approvedAt.Before(node.CreationTimestamp.Time)
			r.approved = r.approved || counts && request.Subject.CommonName == nodeUserPrefix+id.node
		case len(csr.Status.Conditions) > 0:
			continue
		case !live:
			r.abandoned = csr.Name
		case why != "":
			r.objection = csr.Name + " is left alone, as " + why
		default:
			r.fit = append(r.fit, csr)
		}
		// Every new machine asks as the same bootstrapper, so only the key tells two apart.
		if kind != clientRequest || why != "" || !live {
			continue
		}
		if firstKey == nil {
			firstName, firstKey = csr.Name, request.RawSubjectPublicKeyInfo
		} else if !bytes.Equal(firstKey, request.RawSubjectPublicKeyInfo) {
			return review{}, fmt.Errorf("the requests %s and %s ask for node %s with different keys, so two machines may claim that name; if only one does, delete both, restart its kubelet, and run the same command again", firstName, csr.Name, id.node)
		}
	}
	return r, nil
}

// approvalOf returns when a request was approved, unless it was denied or its signer failed.
func approvalOf(csr *certificatesv1.CertificateSigningRequest) (at time.Time, approved bool) {
	for _, condition := range csr.Status.Conditions {
		if condition.Type != certificatesv1.CertificateApproved {
			return time.Time{}, false
		}
		at, approved = condition.LastUpdateTime.Time, true
	}
	return at, approved
}
