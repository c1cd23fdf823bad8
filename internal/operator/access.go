package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/credential"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/runner"
)

const kubeconfigKey = "kubeconfig"

type digest [sha256.Size]byte

// access is what a Pool may use to reach its provider and its cluster.
type access struct {
	// account is equal for Pools with the same credentials at their provider, and fingerprint for
	// those whose kubeconfig is the same too.
	account, fingerprint digest
	// provider opens that account.
	provider   func() pool.Operable
	kubeconfig func(context string) (*rest.Config, error)
	// source says where the credentials come from, in words that can follow an error.
	source string
	secret secret
}

// accessOf reads a Pool's Secret. Only a trusted namespace falls back on the operator's own
// identity, as whoever may create a Pool anywhere would otherwise have that.
func (o *shared) accessOf(ctx context.Context, p *v1alpha1.Pool) (access, error) {
	own, operable := o.Providers[p.Spec.Provider()].(pool.Operable)
	if !operable {
		return access{}, stalled(reasonUnsupported, fmt.Errorf("spec.%s needs files and a shell on your machine, which the operator lacks; use poolwright apply", p.Spec.Provider()))
	}
	secret, err := o.secretOf(ctx, p.Namespace, p.Spec.SecretName, strings.Join(own.Describe().SecretKeys, ", ")+" and "+kubeconfigKey)
	if err != nil {
		return access{}, err
	}
	subject, trusted := secret.subject, secret.trusted
	variables := map[string]string{}
	for _, key := range own.Describe().SecretKeys {
		// A value from a file or from echo ends in a newline.
		if value := strings.TrimRight(string(secret.data[key]), "\r\n"); value != "" {
			variables[key] = value
		}
	}
	given := access{secret: secret, provider: func() pool.Operable { return own.WithSecret(variables) }, source: "the credentials are those of " + subject}
	borrows := trusted && len(variables) == 0
	if borrows {
		given.provider, given.source = func() pool.Operable { return own }, "the credentials are the operator's own, as "+subject+" has none"
	}
	file := secret.data[kubeconfigKey]
	given.account = sha256.Sum256(fmt.Appendf(nil, "%q %t %q", p.Spec.Provider(), borrows, variables))
	given.fingerprint = sha256.Sum256(fmt.Appendf(nil, "%x %q %t %q", given.account, subject, trusted, file))
	given.kubeconfig = func(context string) (*rest.Config, error) { return o.kubeconfig(subject, file, context, trusted) }
	return given, nil
}

// secret is a resource's Secret. It has no data if a trusted namespace lacks the default one.
type secret struct {
	subject string
	trusted bool
	data    map[string][]byte
}

// secretOf reads the Secret of some name, or the default one. Keys says what to put in a missing one.
func (o *shared) secretOf(ctx context.Context, namespace, stated, keys string) (secret, error) {
	name := cmp.Or(stated, v1alpha1.DefaultSecret)
	s := secret{subject: "Secret " + namespace + "/" + name, trusted: slices.Contains(o.Trusted, namespace)}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := o.secrets.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		s.data = stored.Data
	case apierrors.IsNotFound(err) && s.trusted && stated == "":
	case apierrors.IsNotFound(err):
		return s, noCredentials(fmt.Errorf("there is no %s; create it, with keys from among %s", s.subject, keys))
	case apierrors.IsForbidden(err):
		return s, noCredentials(fmt.Errorf("the operator may not read %s; add its name to the chart's secretNames", s.subject))
	default:
		return s, fmt.Errorf("reading %s: %w", s.subject, err)
	}
	return s, nil
}

// callerFor is the operator at work for a resource, such as "Pool ns/name".
func (o *shared) callerFor(resource string, s secret, warn func(string)) runner.Caller {
	caller := runner.Caller{Name: "the operator, for " + resource, Sender: &o.sender, Warn: warn, Node: o.Node, Stopping: o.stopping}
	if o.Node != "" {
		caller.Host = credential.Host(o.Config)
	}
	caller.Secret = func(key string) (string, error) {
		// Whoever writes a gate chooses the server that gets its token.
		for _, provider := range o.Providers {
			if key == kubeconfigKey || slices.Contains(provider.Describe().SecretKeys, key) {
				return "", stalled(reasonInvalid, fmt.Errorf("%s is a credential that only its own server may get; use a key of its own", key))
			}
		}
		if value := strings.TrimSpace(string(s.data[key])); value != "" {
			return value, nil
		}
		return "", noCredentials(fmt.Errorf("%s has no key %s; add it, or take it out of the policy", s.subject, key))
	}
	return caller
}

func (o *shared) kubeconfig(subject string, file []byte, context string, trusted bool) (*rest.Config, error) {
	switch {
	case len(file) > 0:
	case context != "":
		return nil, noCredentials(fmt.Errorf("spec.context or a wave names a context, and %s has no key %s; add that, or remove the field", subject, kubeconfigKey))
	case trusted:
		return o.Config, nil
	default:
		return nil, noCredentials(fmt.Errorf("%s has no key %s; add that or, for the operator's own cluster, add the namespace to the chart's trustedNamespaces", subject, kubeconfigKey))
	}
	config, err := credential.LoadKubeconfig(file, context)
	switch {
	case errors.Is(err, credential.ErrReaches):
		return nil, noCredentials(fmt.Errorf("the kubeconfig in %s %w; put its token or certificates inside it, as kubectl config view --flatten --minify does", subject, err))
	case err != nil:
		return nil, noCredentials(fmt.Errorf("the kubeconfig in %s %w; correct it, or spec.context", subject, err))
	}
	return config, nil
}
