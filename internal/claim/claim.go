// Package claim records, in a pool's own cluster, which Pool resource keeps it. Every operator and
// every command reaches that cluster, whatever credentials and names led there.
package claim

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
)

const (
	namespace   = metav1.NamespaceSystem
	label       = "poolwright.dev/claim"
	version     = "1"
	versionKey  = "version"
	claimKey    = "claim.json"
	callTimeout = 30 * time.Second
)

// Holder is a Pool resource.
type Holder struct {
	// Home is the UID of the kube-system namespace in the resource's cluster.
	Home      string `json:"home"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (h Holder) String() string { return "Pool " + h.Namespace + "/" + h.Name }

// Covers reports whether other is h or, if h has no name, a Pool of its namespace.
func (h Holder) Covers(other Holder) bool {
	return h.Home == other.Home && h.Namespace == other.Namespace && (h.Name == "" || h.Name == other.Name)
}

// Claim is one pool's, in one ConfigMap.
type Claim struct {
	// Cluster is the provider's id for the cluster, and Pool its name for the pool.
	Cluster string `json:"cluster"`
	Pool    string `json:"pool"`
	Holder  Holder `json:"holder"`
	// Paused is set once the operator has stopped work on the pool, which commands may then change.
	Paused bool `json:"paused,omitempty"`
	// Revision is the one of spec.rollout that the nodes have been rolled for.
	Revision string `json:"revision,omitempty"`

	// stored and resourceVersion are its ConfigMap's, once it has one.
	stored, resourceVersion string
}

func (c *Claim) name() string {
	return cmp.Or(c.stored, fmt.Sprintf("poolwright-claim-%.8x", sha256.Sum256([]byte(c.Cluster+"/"+c.Pool))))
}

// Awaits reports whether a policy, which may be nil, has a revision that the nodes have not been rolled for.
func (c *Claim) Awaits(policy *v1alpha1.RolloutPolicy) bool {
	return c.Holder.Name != "" && policy != nil && policy.Revision != "" && policy.Revision != c.Revision
}

// Removal returns the command that ends the claim by hand.
func (c *Claim) Removal() string { return "kubectl delete configmap -n " + namespace + " " + c.name() }

// List returns a cluster's claims by pool.
func List(ctx context.Context, kube *cluster.Cluster, clusterID string) (map[string]Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := kube.Client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return nil, kube.Explain("listing the operator's claims", err)
	}
	claims := map[string]Claim{}
	for _, m := range list.Items {
		c := Claim{stored: m.Name, resourceVersion: m.ResourceVersion}
		if m.Data[versionKey] != version {
			return nil, fmt.Errorf("claim %s/%s has format %q, and this program reads %s; use a newer Poolwright", namespace, m.Name, m.Data[versionKey], version)
		}
		if err := json.Unmarshal([]byte(m.Data[claimKey]), &c); err != nil {
			return nil, fmt.Errorf("claim %s/%s is damaged (%w); delete that ConfigMap, and the operator writes it again", namespace, m.Name, err)
		}
		if c.Cluster == clusterID {
			claims[c.Pool] = c
		}
	}
	return claims, nil
}

// Store writes the claim, and reports false if someone else has written it since it was listed.
func (c *Claim) Store(ctx context.Context, kube *cluster.Cluster) (stored bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	text, err := json.Marshal(c)
	if err != nil {
		return false, err
	}
	m := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: c.name(), ResourceVersion: c.resourceVersion,
			Labels: map[string]string{label: "true", "app.kubernetes.io/managed-by": "poolwright"},
		},
		Data: map[string]string{versionKey: version, claimKey: string(text)},
	}
	if maps := kube.Client.CoreV1().ConfigMaps(namespace); c.resourceVersion == "" {
		m, err = maps.Create(ctx, m, metav1.CreateOptions{})
	} else {
		m, err = maps.Update(ctx, m, metav1.UpdateOptions{})
	}
	switch {
	case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
		return false, nil
	case err != nil:
		return false, kube.Explain("claiming pool "+c.Pool, err)
	}
	c.resourceVersion = m.ResourceVersion
	return true, nil
}

// Release ends the claim, unless someone else has written it since.
func (c *Claim) Release(ctx context.Context, kube *cluster.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &c.resourceVersion}}
	err := kube.Client.CoreV1().ConfigMaps(namespace).Delete(ctx, c.name(), options)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return kube.Explain("ending the claim on pool "+c.Pool, err)
	}
	return nil
}
