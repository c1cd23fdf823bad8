package gate

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/credential"
)

// login is what a server is asked with. Either part may be empty.
type login struct {
	token string
	roots *x509.CertPool
}

func (a Asker) loginFor(server v1alpha1.Prometheus) (l login, err error) {
	if server.TokenFrom != "" {
		if err := credential.CheckEndpoint("url", server.URL); err != nil {
			return l, err
		}
		if l.token, err = a.Secret(server.TokenFrom); err != nil {
			return l, fmt.Errorf("tokenFrom: %w", err)
		}
	}
	if server.CAFrom != "" {
		certificates, err := a.Secret(server.CAFrom)
		if err != nil {
			return l, fmt.Errorf("caFrom: %w", err)
		}
		if l.roots = x509.NewCertPool(); !l.roots.AppendCertsFromPEM([]byte(certificates)) {
			return l, fmt.Errorf("caFrom: %s holds no PEM certificate; put the text of the CA's file in it, and not its path", server.CAFrom)
		}
	}
	return l, nil
}

// connect returns a client, and the way to close its connections.
func (a Asker) connect(ctx context.Context, server v1alpha1.Prometheus) (prometheus.API, func(), error) {
	l, err := a.loginFor(server)
	if err != nil {
		return nil, nil, err
	}
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: l.roots, MinVersion: tls.VersionTLS12}}
	// A redirect would take the token to another server.
	client := &http.Client{Transport: direct, CheckRedirect: func(*http.Request, []*http.Request) error {
		return errors.New("the server redirects; give its final address")
	}}
	address, err := a.proxyFor(ctx, server.URL)
	switch {
	case err != nil:
	case address == "" && l.token != "":
		client.Transport = transport.NewBearerAuthRoundTripper(l.token, direct)
	case address == "":
	case l.token != "" || l.roots != nil:
		err = errors.New("it is a Service of the cluster, and the API server passes no token or CA on to one; give the address of its Route or Ingress")
	default:
		client.Transport, err = rest.TransportFor(a.Cluster.Config)
	}
	if err != nil {
		return nil, nil, err
	}
	opened, err := api.NewClient(api.Config{Address: cmp.Or(address, server.URL), Client: client})
	return prometheus.NewAPI(opened), direct.CloseIdleConnections, err
}

// proxyFor returns the API server's address for a URL that names one of the cluster's Services, or else "".
// From outside, such a name leads nowhere. From another cluster, it leads to the wrong server.
func (a Asker) proxyFor(ctx context.Context, text string) (string, error) {
	address, err := url.Parse(text)
	if err != nil || a.Inside {
		return "", err
	}
	host := strings.Split(strings.TrimSuffix(address.Hostname(), "."), ".")
	named := len(host) == 3 && host[2] == "svc" || len(host) > 3 && slices.Equal(host[2:], []string{"svc", "cluster", "local"})
	if number, _ := netip.ParseAddr(address.Hostname()); number.IsValid() || !named && len(host) != 2 {
		return "", nil
	}
	core := a.Cluster.Client.CoreV1()
	switch _, err := core.Services(host[1]).Get(ctx, host[0], metav1.GetOptions{}); {
	case apierrors.IsNotFound(err) && !named && !isOwnService(ctx, host[0], host[1]):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("looking for Service %s/%s: %w", host[1], host[0], err)
	}
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	service := utilnet.JoinSchemeNamePort(address.Scheme, host[0], port)
	return core.RESTClient().Get().Namespace(host[1]).Resource("services").Name(service).SubResource("proxy").URL().JoinPath(address.Path).String(), nil
}

// isOwnService reports whether this program runs in a cluster that has a Service, whose health says nothing of another's.
func isOwnService(ctx context.Context, name, namespace string) bool {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return false
	}
	_, err := net.DefaultResolver.LookupHost(ctx, name+"."+namespace+".svc")
	failure, _ := errors.AsType[*net.DNSError](err)
	return failure == nil || !failure.IsNotFound
}
