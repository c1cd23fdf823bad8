// Package credential holds the checks that keep secrets from going where they should not.
package credential

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// CheckEndpoint does not repeat the value, which may be a secret put in the wrong variable.
func CheckEndpoint(variable, value string) error {
	endpoint, err := url.Parse(value)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || endpoint.RawQuery != "" {
		return fmt.Errorf("%s is no plain URL; write it like https://HOST/PATH, or unset it", variable)
	}
	address, _ := netip.ParseAddr(endpoint.Hostname())
	local := address.IsLoopback() || endpoint.Hostname() == "localhost"
	if endpoint.Scheme != "https" && (endpoint.Scheme != "http" || !local) {
		return fmt.Errorf("%s would carry credentials unencrypted; use https", variable)
	}
	return nil
}

// Host returns an API server's address without any credentials, for messages.
func Host(config *rest.Config) string {
	address, err := url.Parse(config.Host)
	if err != nil {
		return config.Host
	}
	address.User = nil
	return address.String()
}

// The faults of a kubeconfig, in words that follow its name.
var (
	// ErrDamaged stands for a parser's error, which may quote a key.
	ErrDamaged = errors.New("cannot be read")
	ErrReaches = errors.New("would run a command or read a file on this machine")
)

// LoadKubeconfig reads, in memory, a kubeconfig that a server handed out. The context "" is the current one.
func LoadKubeconfig(file []byte, context string) (*rest.Config, error) {
	loaded, err := clientcmd.Load(file)
	if err != nil {
		return nil, ErrDamaged
	}
	if !selfContained(loaded) {
		return nil, ErrReaches
	}
	if context != "" && loaded.Contexts[context] == nil {
		return nil, fmt.Errorf("has no context %q", context)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, ErrDamaged
	}
	return config, nil
}

func selfContained(config *clientcmdapi.Config) bool {
	for _, user := range config.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientKey != "" || user.ClientCertificate != "" {
			return false
		}
	}
	for _, server := range config.Clusters {
		if server.CertificateAuthority != "" {
			return false
		}
	}
	return true
}
