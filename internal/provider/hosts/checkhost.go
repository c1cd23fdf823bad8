package hosts

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

const mostClockSkew = 30 * time.Second

// meet logs in to a host and learns its facts and its node's name.
func (s *Scaleup) meet(ctx context.Context, a *Addition) (err error) {
	if a.conn, err = login(ctx, s.dialer, a.host); err != nil {
		return err
	}
	if a.facts, err = s.Cluster.probe(ctx, a.conn); err != nil {
		return err
	}
	fqdn := a.facts.fqdn
	if strings.HasPrefix(fqdn, "localhost") {
		fqdn = ""
	}
	a.Node = cmp.Or(strings.ToLower(a.override), fqdn, a.facts.name)
	return nil
}

// checkBasics holds the checks that every way to join shares.
func (s *Scaleup) checkBasics(a *Addition) {
	if len(validation.IsDNS1123Subdomain(a.Node)) > 0 || len(a.Node) > validation.LabelValueMaxLength || shortName(a.Node) == "localhost" {
		a.fail("%q cannot be a node's name; give the host a name of its own, of up to 63 letters, digits, '-' and '.'", a.Node)
	}
	if skew := a.facts.ahead - s.Cluster.ahead; skew.Abs() > mostClockSkew {
		a.fail("its clock is %s off the API server's, so certificates would be refused; set it with NTP", skew.Abs().Round(time.Second))
	}
	if a.address != "" && len(a.facts.addresses) > 0 && !slices.Contains(a.facts.addresses, a.address) {
		a.fail("the inventory gives it the address %s, but it has %s; correct ip or openshift_ip", a.address, strings.Join(a.facts.addresses, ", "))
	}
	if node := s.Cluster.node(a.Node); node != nil && isMachineOf(a.facts.machineID, node) {
		a.Stage = Registered
	} else if node != nil {
		a.fail("another machine is node %s already; rename this host, or delete that Node if its machine is gone", a.Node)
	}
}

// checkUnique compares the new hosts with each other and with the cluster. Clones of one image share an id.
func (s *Scaleup) checkUnique() {
	byName, byID := map[string]string{}, map[string]string{}
	for _, node := range s.Cluster.nodes {
		byID[node.Status.NodeInfo.MachineID] = node.Name
	}
	for _, a := range s.Additions {
		if other := byName[a.Node]; other != "" && a.Node != "" {
			a.fail("it and %s would both be node %s; give each its own host name", other, a.Node)
		}
		id := a.facts.machineID
		if other := byID[id]; id != "" && other != "" && other != a.Node && a.Stage == Fresh {
			a.fail("it is expected as node %s, but has the machine id of %s; if it is a clone, empty /etc/machine-id and run systemd-machine-id-setup", a.Node, other)
		}
		byName[a.Node], byID[id] = a.Host, cmp.Or(byID[id], a.Node)
	}
}

// checkRoute tries the way from the host to the API. With a CA, it must lead to that CA's cluster.
func (s *Scaleup) checkRoute(ctx context.Context, a *Addition, endpoint string, caPEM []byte) {
	name, _, _ := net.SplitHostPort(endpoint)
	if proxy := cmp.Or(a.facts.proxy["HTTPS_PROXY"], a.facts.proxy["HTTP_PROXY"]); proxy != "" && !bypasses(a.facts.proxy["NO_PROXY"], endpoint) {
		a.fail("its calls to the API would go through its proxy; add %s to NO_PROXY in /etc/environment", name)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	roots := x509.NewCertPool()
	//nolint:gosec // Without a CA the handshake only shows that something answers, and nothing is sent.
	config := &tls.Config{ServerName: name, RootCAs: roots, InsecureSkipVerify: !roots.AppendCertsFromPEM(caPEM), MinVersion: tls.VersionTLS12}
	err := a.conn.Tunnel(ctx, endpoint, func(conn net.Conn) error { return tls.Client(conn, config).HandshakeContext(ctx) })
	switch {
	case errors.Is(err, remote.ErrNoForwarding):
		a.warn("its route to the API at %s is not checked, as %v", endpoint, err)
	case err != nil:
		a.fail("it cannot reach the API at %s (%v); check its DNS, routes and firewall", endpoint, err)
	}
}
