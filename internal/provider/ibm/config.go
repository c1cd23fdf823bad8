package ibm

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/credential"
)

// The variables of IBM's own tools.
const (
	keyVariable      = "IBMCLOUD_API_KEY"
	iamVariable      = "IBMCLOUD_IAM_API_ENDPOINT"
	endpointVariable = "IBMCLOUD_CS_API_ENDPOINT"
	profileVariable  = "IBMCLOUD_CR_PROFILE"
	identityVariable = "IBMCLOUD_CR_TOKEN"
)

// Config is how to reach IBM Cloud.
type Config struct {
	APIKey, IAMEndpoint, Endpoint string
	// Profile is the name or id of a trusted profile, used without a key. Identity is "@" and the
	// file of the pod's token, or empty for IBM's usual places.
	Profile, Identity string
	// Backoff is the first pause before a call is tried again. Each further one is twice as long.
	Backoff time.Duration
	// RateWindow is the time in which IBM takes 200 requests.
	RateWindow time.Duration
}

// ConfigFrom reads the environment.
func ConfigFrom(getenv func(string) string) Config {
	return Config{
		APIKey:      strings.TrimSpace(getenv(keyVariable)),
		IAMEndpoint: cmp.Or(getenv(iamVariable), "https://iam.cloud.ibm.com"),
		Endpoint:    cmp.Or(getenv(endpointVariable), "https://containers.cloud.ibm.com/global"),
		Profile:     getenv(profileVariable),
		Identity:    getenv(identityVariable),
		Backoff:     250 * time.Millisecond,
		RateWindow:  10 * time.Second,
	}
}

func (c Config) check() error {
	switch {
	case c.APIKey != "":
	case c.Profile == "":
		return errors.New("there is no IBM Cloud API key; set " + keyVariable)
	case c.Identity != "" && !strings.HasPrefix(c.Identity, "@"):
		return errors.New(identityVariable + " holds a token, which would expire; write @ and the name of its file")
	}
	return cmp.Or(credential.CheckEndpoint(iamVariable, c.IAMEndpoint), credential.CheckEndpoint(endpointVariable, c.Endpoint))
}
