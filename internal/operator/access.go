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
}

// accessOf reads a Pool's Secret. Only a trusted namespace falls back on the operator's own
// identity, as whoever may create a Pool anywhere would otherwise have that.
func (o *shared) accessOf(ctx context.Context, p *v1alpha1.Pool) (access, error) {
	own, operable := o.Providers[p.Spec.Provider()].(pool.Operable)
	if !operable {
		return access{}, stalled(reasonUnsupported, fmt.Errorf("spec.%s needs files and a shell on your machine, which the operator lacks; use poolwright apply", p.Spec.Provider()))
	}
	name := cmp.Or(p.Spec.SecretName, v1alpha1.DefaultSecret)
	subject, trusted := "Secret "+p.Namespace+"/"+name, slices.Contains(o.Trusted, p.Namespace)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	secret, err := o.secrets.Secrets(p.Namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && trusted && p.Spec.SecretName == "":
	case apierrors.IsNotFound(err):
		return access{}, noCredentials(fmt.Errorf("there is no %s; create it, with keys from among %s and %s", subject, strings.Join(own.Describe().SecretKeys, ", "), kubeconfigKey))
	case apierrors.IsForbidden(err):
		return access{}, noCredentials(fmt.Errorf("the operator may not read %s; add its name to the chart's secretNames", subject))
	case err != nil:
		return access{}, fmt.Errorf("reading %s: %w", subject, err)
	}
	variables := map[string]string{}
	for _, key := range own.Describe().SecretKeys {
		// A value from a file or from echo ends in a newline.
		if value := strings.TrimRight(string(secret.Data[key]), "\r\n"); value != "" {
			variables[key] = value
		}
	}
	given := access{provider: func() pool.Operable { return own.WithSecret(variables) }, source: "the credentials are those of " + subject}
	borrows := trusted && len(variables) == 0
	if borrows {
		given.provider, given.source = func() pool.Operable { return own }, "the credentials are the operator's own, as "+subject+" has none"
	}
	file := secret.Data[kubeconfigKey]
	given.account = sha256.Sum256(fmt.Appendf(nil, "%q %t %q", p.Spec.Provider(), borrows, variables))
	given.fingerprint = sha256.Sum256(fmt.Appendf(nil, "%x %q %t %q", given.account, subject, trusted, file))
	given.kubeconfig = func(context string) (*rest.Config, error) { return o.kubeconfig(subject, file, context, trusted) }
	return given, nil
}

func (o *shared) kubeconfig(subject string, file []byte, context string, trusted bool) (*rest.Config, error) {
	switch {
	case len(file) > 0:
	case context != "":
		return nil, noCredentials(fmt.Errorf("spec.context names a context, and %s has no key %s; add that, or remove the field", subject, kubeconfigKey))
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
