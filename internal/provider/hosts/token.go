package hosts

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	// tokenLife counts from the start of the latest join, and outlasts its limit.
	tokenLife = 15 * time.Minute
	// tokenLabel marks our tokens, and the annotation of that name lists the nodes that each is for.
	tokenLabel = "poolwright.dev/join" //nolint:gosec // It is only a name.
)

type token struct{ id, secret string }

func (t token) name() string { return "bootstrap-token-" + t.id }

func (c *Cluster) expiry() string {
	return c.now().Add(tokenLife).UTC().Format(time.RFC3339)
}

// mintToken returns once hosts can discover the cluster with the token.
func (c *Cluster) mintToken(ctx context.Context, nodes []string, show func(string)) (token, error) {
	random := strings.ToLower(rand.Text())
	t := token{random[:6], random[6:22]}
	_, err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: t.name(), Labels: map[string]string{tokenLabel: "true"}, Annotations: map[string]string{tokenLabel: strings.Join(nodes, ",")},
		},
		Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": t.id, "token-secret": t.secret, "expiration": c.expiry(), "description": "poolwright hosts scaleup",
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return t, c.explain("creating a bootstrap token", err)
	}
	return t, pool.Await(ctx, 2*time.Minute, show, func() (string, error) {
		info, err := c.client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
		if err == nil && info.Data["jws-kubeconfig-"+t.id] != "" {
			return "", nil
		}
		return "the controller manager's bootstrap signer to sign the token", nil
	})
}

func (c *Cluster) renewToken(ctx context.Context, t token) error {
	patch := fmt.Appendf(nil, `{"stringData":{"expiration":%q}}`, c.expiry())
	_, err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Patch(ctx, t.name(), types.MergePatchType, patch, metav1.PatchOptions{})
	return c.explain("renewing the bootstrap token", err)
}

// revokeTokens deletes our tokens for any of some nodes, those of a killed run too.
func (c *Cluster) revokeTokens(ctx context.Context, nodes []string) error {
	list, err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: tokenLabel})
	if err != nil {
		return c.explain("listing bootstrap tokens", err)
	}
	for _, secret := range list.Items {
		if slices.ContainsFunc(strings.Split(secret.Annotations[tokenLabel], ","), func(node string) bool { return slices.Contains(nodes, node) }) {
			if err := c.deleteSecret(ctx, secret.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cluster) deleteSecret(ctx context.Context, name string) error {
	err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
	return c.explain("deleting Secret "+name, ctrlclient.IgnoreNotFound(err))
}

// withdrawCertificates deletes the control plane's keys that kubeadm uploaded, and the token that owns them.
func (c *Cluster) withdrawCertificates(ctx context.Context) error {
	secret, err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, "kubeadm-certs", metav1.GetOptions{})
	if err != nil {
		return c.explain("reading Secret kubeadm-certs", ctrlclient.IgnoreNotFound(err))
	}
	for _, owner := range secret.OwnerReferences {
		if strings.HasPrefix(owner.Name, "bootstrap-token-") {
			if err := c.deleteSecret(ctx, owner.Name); err != nil {
				return err
			}
		}
	}
	return c.deleteSecret(ctx, secret.Name)
}
