package hosts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"poolwright.dev/poolwright/internal/kubeadm"
)

// Kind is how a cluster was installed.
type Kind string

// The kinds. OKD stands for OpenShift too.
const (
	Kubeadm Kind = "kubeadm"
	OKD3    Kind = "OKD 3"
	OKD4    Kind = "OKD 4"
	Unknown Kind = "unknown"
)

// Cluster is what the API server says of the cluster that hosts join.
type Cluster struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Release is OKD's, such as 3.11, and otherwise that of Kubernetes.
	Release string `json:"release"`

	config     *rest.Config
	client     kubernetes.Interface
	server     *url.URL
	kubernetes *version.Version
	// distribution is set for k3s and RKE2.
	distribution string
	// ahead is how far the API server's clock is ahead of ours.
	ahead time.Duration
	nodes []corev1.Node
	// kubeadm is set for that kind.
	kubeadm *kubeadm.Cluster
}

// Connect reads a cluster's version and Nodes. The name, if any, is what people call it.
func Connect(ctx context.Context, config *rest.Config, name string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// JSON, as OKD 3 serves no other encoding that today's client reads.
	config.ContentType, config.UserAgent, config.WarningHandler = "application/json", "poolwright", rest.NoWarnings{}
	config.QPS, config.Burst, config.Timeout = 150, 300, cmp.Or(config.Timeout, time.Minute)
	c := &Cluster{Kind: Unknown, config: config}
	transport, err := rest.HTTPClientFor(config)
	if err == nil {
		c.server, _, err = rest.DefaultServerUrlFor(config)
	}
	if err == nil {
		c.client, err = kubernetes.NewForConfigAndClient(config, transport)
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w; check its server and certificates", err)
	}
	c.Name = cmp.Or(name, c.server.Host)
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	if err := c.readVersion(ctx, transport); err != nil {
		return nil, c.explain("reading the version", err)
	}
	return c, nil
}

func (c *Cluster) refresh(ctx context.Context) error {
	nodes, err := c.listNodes(ctx)
	if err == nil {
		c.nodes = nodes
	}
	return err
}

func (c *Cluster) listNodes(ctx context.Context) ([]corev1.Node, error) {
	list, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, c.explain("listing nodes", err)
	}
	return list.Items, nil
}

func (c *Cluster) readVersion(ctx context.Context, transport *http.Client) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.server.JoinPath("version").String(), nil)
	if err != nil {
		return err
	}
	response, err := transport.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.ahead = time.Until(date)
	}
	var info struct{ GitVersion string }
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil {
		return err
	}
	if c.kubernetes, err = version.ParseGeneric(info.GitVersion); err != nil {
		return err
	}
	c.Release, c.distribution = c.kubernetes.String(), distributionOf(info.GitVersion)
	return nil
}

// identify finds out how the cluster was installed.
func (c *Cluster) identify(ctx context.Context) error {
	var clusterVersion struct {
		Status struct{ Desired struct{ Version string } }
	}
	if found, err := c.get(ctx, "/apis/config.openshift.io/v1/clusterversions/version", &clusterVersion); err != nil {
		return err
	} else if release, err := version.ParseGeneric(clusterVersion.Status.Desired.Version); found && err == nil {
		c.Kind, c.Release = OKD4, fmt.Sprintf("%d.%d", release.Major(), release.Minor())
		return nil
	}
	// OKD 3.N is built on Kubernetes 1.N.
	if found, err := c.get(ctx, "/oapi", new(struct{})); found && c.kubernetes.Minor() <= 11 {
		c.Kind, c.Release = OKD3, fmt.Sprintf("3.%d", c.kubernetes.Minor())
		return nil
	} else if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	var err error
	if c.kubeadm, err = kubeadm.Read(ctx, c.client); c.kubeadm == nil {
		return c.explain("reading kubeadm's settings", err)
	}
	if c.Kind = Kubeadm; len(c.kubeadm.CAHashes) == 0 {
		return fmt.Errorf("cluster %s: ConfigMap kube-public/cluster-info holds no CA; restore it on a master with kubeadm init phase bootstrap-token", c.Name)
	}
	return nil
}

func (c *Cluster) get(ctx context.Context, path string, into any) (found bool, _ error) {
	body, err := c.client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(ctx)
	if err != nil {
		return false, c.explain("reading "+path, ctrlclient.IgnoreNotFound(err))
	}
	return json.Unmarshal(body, into) == nil, nil
}

// Flavour names the kind and the release, for people.
func (c *Cluster) Flavour() string {
	return map[Kind]string{Kubeadm: "kubeadm", OKD3: "OKD", OKD4: "OKD", Unknown: "Kubernetes"}[c.Kind] + " " + c.Release
}

// now is the time by the API server's clock.
func (c *Cluster) now() time.Time { return time.Now().Add(c.ahead) }

// minor is the second number of the release.
func (c *Cluster) minor() int { return int(version.MustParseGeneric(c.Release).Minor()) }

func (c *Cluster) node(name string) *corev1.Node {
	if i := slices.IndexFunc(c.nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
		return &c.nodes[i]
	}
	return nil
}

type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// explain adds the remedy to an error of the API server. It returns nil for nil.
func (c *Cluster) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if unreachable, ok := errors.AsType[*url.Error](err); ok {
		return unreachableError{fmt.Errorf("cannot reach cluster %s: %w; check the kubeconfig, the network and NO_PROXY", c.Name, unreachable.Err)}
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("%s on cluster %s: %w; log in as one of its administrators", doing, c.Name, err)
	}
	return fmt.Errorf("%s on cluster %s: %w", doing, c.Name, err)
}
