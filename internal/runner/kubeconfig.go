package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// kubeconfigEntry names the cluster, the user and the context in a command's kubeconfig.
	kubeconfigEntry = "poolwright"
	// execExtension is where a kubeconfig keeps a credential plugin's settings for one cluster.
	execExtension = "client.authentication.k8s.io/exec"
	// remover deletes a file once no process has the other end of its input open.
	remover = `cat >/dev/null; rm -f -- "$1"`
)

// tempKubeconfig is a file that lasts as long as any process has inUse open. A command inherits
// that, so the file outlives a killed runner, serves the command's background jobs, and then goes.
type tempKubeconfig struct {
	path  string
	inUse *os.File
}

func writeKubeconfig(ctx context.Context, config *rest.Config) (*tempKubeconfig, error) {
	// Without the user's own contexts the command still reaches the cluster.
	users, _ := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	text, err := clientcmd.Write(kubeconfigOf(config, cmp.Or(users, clientcmdapi.NewConfig())))
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "poolwright-kubeconfig-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	// The credentials are written only once their removal is certain.
	inUse, err := removeAfterUse(ctx, file.Name())
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, inUse.Close())
	}
	return &tempKubeconfig{absolute(file.Name()), inUse}, nil
}

func removeAfterUse(ctx context.Context, path string) (inUse *os.File, err error) {
	watched, inUse, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", remover, "poolwright", path)
	cmd.Stdin = watched
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, inUse.Close())
	}
	go func() { _ = cmd.Wait() }()
	return inUse, nil
}

// kubeconfigOf describes a connection. Those of the user's contexts that lead to the same server
// keep their names and namespaces, as a command may rely on either. No other cluster is in it.
func kubeconfigOf(config *rest.Config, users *clientcmdapi.Config) clientcmdapi.Config {
	file := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{kubeconfigEntry: serverOf(config)},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{kubeconfigEntry: userOf(config)},
		Contexts:       map[string]*clientcmdapi.Context{kubeconfigEntry: {Cluster: kubeconfigEntry, AuthInfo: kubeconfigEntry}},
		CurrentContext: kubeconfigEntry,
	}
	for name, entry := range users.Contexts {
		if server := users.Clusters[entry.Cluster]; server == nil || server.Server != config.Host {
			continue
		}
		file.Contexts[name] = &clientcmdapi.Context{Cluster: kubeconfigEntry, AuthInfo: kubeconfigEntry, Namespace: entry.Namespace}
		if name == users.CurrentContext {
			file.CurrentContext = name
		}
	}
	return file
}

func serverOf(config *rest.Config) *clientcmdapi.Cluster {
	server := &clientcmdapi.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		CertificateAuthority: pathUnless(config.CAData, config.CAFile), CertificateAuthorityData: config.CAData,
		DisableCompression: config.DisableCompression,
	}
	if address, _, err := rest.DefaultServerUrlFor(config); err == nil && config.Proxy != nil {
		if proxy, _ := config.Proxy(&http.Request{URL: address}); proxy != nil {
			server.ProxyURL = proxy.String()
		}
	}
	if plugin := config.ExecProvider; plugin != nil && plugin.Config != nil {
		server.Extensions = map[string]runtime.Object{execExtension: plugin.Config}
	}
	return server
}

func userOf(config *rest.Config) *clientcmdapi.AuthInfo {
	as := config.Impersonate
	return &clientcmdapi.AuthInfo{
		ClientCertificate: pathUnless(config.CertData, config.CertFile), ClientCertificateData: config.CertData,
		ClientKey: pathUnless(config.KeyData, config.KeyFile), ClientKeyData: config.KeyData,
		Token: config.BearerToken, TokenFile: absolute(config.BearerTokenFile),
		Username: config.Username, Password: config.Password,
		Impersonate: as.UserName, ImpersonateUID: as.UID, ImpersonateGroups: as.Groups, ImpersonateUserExtra: as.Extra,
		AuthProvider: config.AuthProvider, Exec: config.ExecProvider,
	}
}

// pathUnless returns a path only where there is no data, as a kubeconfig must not have both.
func pathUnless(data []byte, path string) string {
	if len(data) > 0 {
		return ""
	}
	return absolute(path)
}

// absolute keeps a path from being read relative to the kubeconfig's folder.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); path != "" && err == nil {
		return whole
	}
	return path
}
