package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

var errNoKubeconfig = errors.New("no kubeconfig names a cluster; set KUBECONFIG, or pass --kubeconfig or --context")

// connection holds kubectl's connection flags.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (c *connection) bind(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	// Nodes have no namespace, and API servers no longer take passwords.
	names.ContextOverrideFlags.Namespace.LongName = ""
	names.AuthOverrideFlags.Username.LongName = ""
	names.AuthOverrideFlags.Password.LongName = ""
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	kubectl.StringVar(&c.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "")
	clientcmd.BindOverrideFlags(&c.overrides, kubectl, names)
	// The rest work as in kubectl, and would bury each command's own flags in its help.
	shown := map[string]string{
		"kubeconfig": "kubeconfig `FILE`; kubectl's other connection flags work too",
		"context":    "kubeconfig context `NAME`, for pools without spec.context",
		"cluster":    "with --provider, the provider's `NAME` or id for the cluster; otherwise as in kubectl",
	}
	kubectl.VisitAll(func(flag *pflag.Flag) {
		flag.Usage = shown[flag.Name]
		flag.Hidden = flag.Usage == ""
	})
	flags.AddFlagSet(kubectl)
}

// takeCluster returns the value of --cluster, and keeps it from also choosing a kubeconfig entry.
func (c *connection) takeCluster() string {
	name := c.overrides.Context.Cluster
	c.overrides.Context.Cluster = ""
	return name
}

func (c *connection) loader(context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := c.overrides
	if context != "" {
		overrides.CurrentContext = context
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
}

// config returns the way to the cluster of a context, where "" is the one that the flags choose.
func (c *connection) config(context string) (*rest.Config, error) {
	config, err := c.loader(context).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errNoKubeconfig
	case err != nil:
		return nil, fmt.Errorf("kubeconfig: %w; check --kubeconfig, --context and spec.context", err)
	}
	return config, nil
}

// clusterName is contextName, unless other flags lead away from that context's cluster.
func (c *connection) clusterName() string {
	if c.overrides.ClusterInfo.Server != "" || c.overrides.Context.Cluster != "" {
		return ""
	}
	return c.contextName()
}

// contextName returns the name of the context that the flags choose, or "" if they choose none.
func (c *connection) contextName() string {
	raw, _ := c.loader("").RawConfig() // config reports the same error when it matters
	return cmp.Or(c.overrides.CurrentContext, raw.CurrentContext)
}
