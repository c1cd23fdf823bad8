package ionos

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/credential"
)

const (
	endpointVariable = "IONOS_API_URL"
	contractVariable = "IONOS_CONTRACT_NUMBER"
)

// Config is how to reach IONOS Cloud, and how patient to be with it.
type Config struct {
	Login Login
	// Backoff is the first pause before a call is tried again, and an eighth of that between two looks at a locked pool.
	Backoff time.Duration
	// Linger is how long a pool may go on showing its old state after a write.
	Linger time.Duration
	// Patience is how long Crossplane may go on reporting one error.
	Patience time.Duration
}

// Login is a token, or else a user with a password, for an endpoint. The default is IONOS's own.
// Contract picks one of the user's contracts.
type Login struct{ Token, Username, Password, Endpoint, Contract string }

// ConfigFrom reads the variables of IONOS's own tools.
func ConfigFrom(getenv func(string) string) Config {
	return Config{
		Login:   Login{strings.TrimSpace(getenv("IONOS_TOKEN")), getenv("IONOS_USERNAME"), getenv("IONOS_PASSWORD"), getenv(endpointVariable), strings.TrimSpace(getenv(contractVariable))},
		Backoff: 250 * time.Millisecond, Linger: 10 * time.Second, Patience: 3 * time.Minute,
	}
}

func (l Login) complete() bool { return l.Token != "" || l.Username != "" && l.Password != "" }

// check names the endpoint by its source.
func (l Login) check(source string) error {
	switch {
	case !l.complete():
		return errors.New("there are no IONOS Cloud credentials; set IONOS_TOKEN, or IONOS_USERNAME and IONOS_PASSWORD")
	case l.Endpoint == "":
		return nil
	case !strings.Contains(l.Endpoint, "://"):
		return credential.CheckEndpoint(source, "https://"+l.Endpoint)
	}
	return credential.CheckEndpoint(source, l.Endpoint)
}

// login returns the credentials that Crossplane itself uses, with their own endpoint.
func (m *crossplaneClient) login(ctx context.Context, name string) (Login, error) {
	name = cmp.Or(name, defaultProviderConfig)
	failed := func(cause error) (Login, error) {
		return Login{}, fmt.Errorf("nodes are listed through IONOS Cloud's API, and ProviderConfig %s gives no credentials (%w); set IONOS_TOKEN, or ionos.crossplane.providerConfig", name, cause)
	}
	type providerConfig struct {
		Spec struct {
			Credentials struct {
				Source    string
				SecretRef struct{ Namespace, Name, Key string }
			}
		}
	}
	config, err := get[providerConfig](ctx, m, providerConfigs, name)
	if err != nil {
		return failed(err)
	}
	source, ref := config.Spec.Credentials.Source, config.Spec.Credentials.SecretRef
	if source != "Secret" {
		return failed(fmt.Errorf("its source is %s", source))
	}
	secret, err := get[corev1.Secret](ctx, m, "/api/v1/namespaces/"+url.PathEscape(ref.Namespace)+"/secrets", ref.Name)
	if err != nil {
		return failed(err)
	}
	var stored struct {
		Token, User, Password string
		Endpoint              string `json:"host_url"`
	}
	// A parser's error is left out, as it may quote the secret.
	unreadable := json.Unmarshal(secret.Data[ref.Key], &stored)
	password, _ := base64.StdEncoding.DecodeString(stored.Password)
	login := Login{Token: stored.Token, Username: stored.User, Password: string(password), Endpoint: stored.Endpoint}
	if unreadable != nil || !login.complete() {
		return failed(fmt.Errorf("key %s of Secret %s/%s holds neither a token nor a user with a base64 password", ref.Key, ref.Namespace, ref.Name))
	}
	return login, login.check("host_url of ProviderConfig " + name)
}
