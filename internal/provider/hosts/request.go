package hosts

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"

	"poolwright.dev/poolwright/internal/kubeadm"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
	bootstrapper   = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
)

// requestKind is one of the two certificates that a kubelet asks for.
type requestKind struct {
	name, signer string
	usage        certificatesv1.KeyUsage
}

var (
	clientRequest  = requestKind{"client", certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth}
	servingRequest = requestKind{"serving", certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth}
)

// identity is all that a host may claim in a certificate.
type identity struct {
	node string
	// names holds host names and addresses.
	names []string
}

func parseRequest(csr *certificatesv1.CertificateSigningRequest) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(csr.Spec.Request)
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	return request, request.CheckSignature()
}

// objection returns why a request must not be approved for this identity, or "".
func (id identity) objection(kind requestKind, spec *certificatesv1.CertificateSigningRequestSpec, request *x509.CertificateRequest) string {
	requester, claims := bootstrapper, slices.Clone(request.DNSNames)
	for _, ip := range request.IPAddresses {
		claims = append(claims, ip.String())
	}
	if kind == servingRequest {
		requester = nodeUserPrefix + id.node
	}
	allowed := []certificatesv1.KeyUsage{kind.usage, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}
	switch {
	case request.Subject.CommonName != nodeUserPrefix+id.node:
		return fmt.Sprintf("it is for %s, and %s is expected", strings.TrimPrefix(request.Subject.CommonName, nodeUserPrefix), id.node)
	case spec.SignerName != kind.signer:
		return "it is for the signer " + spec.SignerName
	case spec.Username != requester || kind == servingRequest && !slices.Contains(spec.Groups, nodesGroup):
		return "it comes from " + spec.Username
	case !slices.Equal(request.Subject.Organization, []string{nodesGroup}):
		return "it claims other groups than " + nodesGroup
	case !slices.Contains(spec.Usages, kind.usage) || slices.ContainsFunc(spec.Usages, func(u certificatesv1.KeyUsage) bool { return !slices.Contains(allowed, u) }):
		return "it asks for other usages than a kubelet's"
	case len(request.EmailAddresses)+len(request.URIs) > 0 || (len(claims) > 0) != (kind == servingRequest):
		return "its alternative names are not those of a kubelet's " + kind.name + " certificate"
	}
	for _, claim := range claims {
		if !kubeadm.MachineNames(id.names).Has(claim) {
			return "it also claims " + claim + ", which is not known to be the host's"
		}
	}
	return ""
}
