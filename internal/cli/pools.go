package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/engine"
	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/report"
)

// poolSource holds the flags that say where pools are found: in files, or at a provider.
type poolSource struct {
	files []string
	engine.Reference
	// These are the scopes of the providers.
	resourceGroup, namespace, via string
}

// addPoolFlags adds -f, --provider and its scopes, and completes the names of pools.
func (a *app) addPoolFlags(cmd *cobra.Command, source *poolSource) {
	addFilesFlag(cmd, &source.files)
	a.addProviderFlags(cmd, source)
}

func (a *app) addProviderFlags(cmd *cobra.Command, source *poolSource) {
	cmd.Flags().StringVar(&source.Provider, "provider", "", "find the pools of --cluster at provider `NAME`, with no file")
	cmd.Flags().StringVar(&source.resourceGroup, "resource-group", "", "with --provider ibm, the `ID` of the cluster's resource group")
	cmd.Flags().StringVarP(&source.namespace, "namespace", "n", "", "with --provider hypershift, the HostedCluster's namespace `NAME`, if not clusters")
	cmd.Flags().StringVar(&source.via, "via", "", "with --provider ionos, the `WAY` to change pools: API or Crossplane")
	completeFlag(cmd, "via", v1alpha1.ViaAPI, v1alpha1.ViaCrossplane)
	completeFlag(cmd, "provider", slices.Sorted(maps.Keys(a.Providers))...)
	cmd.ValidArgsFunction = a.completePools(source)
}

// given reports whether the flags name any pools.
func (s *poolSource) given() bool { return len(s.files) > 0 || s.Provider != "" }

func (s *poolSource) emptyCluster() error {
	return fmt.Errorf("cluster %s has no pools; create one with apply", s.Cluster)
}

func (a *app) engine() *engine.Engine {
	return &engine.Engine{Providers: a.Providers, Kubeconfig: a.connection.config, CurrentContext: a.connection.clusterName(), PollEvery: a.PollEvery}
}

// findPools returns the named pools of the source, or all of them, for a command that acts on them.
func (a *app) findPools(ctx context.Context, source *poolSource, names []string) ([]v1alpha1.Pool, error) {
	pools, err := a.gatherPools(ctx, source, names)
	if err != nil || source.Provider == "" {
		return pools, err
	}
	seen := map[string]bool{}
	for i := range pools {
		name := pools[i].ProviderPoolName()
		if seen[name] {
			return nil, fmt.Errorf("cluster %s has several pools named %s; import them, and pass the file of the one that you mean", source.Cluster, name)
		}
		seen[name] = true
	}
	return pools, nil
}

// gatherPools is findPools, but lets a provider's pools share a name.
func (a *app) gatherPools(ctx context.Context, source *poolSource, names []string) ([]v1alpha1.Pool, error) {
	if err := a.checkSource(source); err != nil {
		return nil, err
	}
	if source.Provider != "" {
		pools, err := a.engine().Import(ctx, source.Reference, names)
		if err == nil && len(pools) == 0 {
			err = source.emptyCluster()
		}
		return pools, err
	}
	set, err := a.readFiles(ctx, source.files)
	if err != nil {
		return nil, err
	}
	if len(set.Pools) == 0 {
		return nil, errors.New("the files hold no Pool; name one that does, or pass --provider and --cluster")
	}
	return pickPools(set.Pools, names)
}

// namePools is findPools for the commands whose pools need not exist.
func (a *app) namePools(ctx context.Context, source *poolSource, names []string) ([]v1alpha1.Pool, error) {
	if source.Provider == "" || len(names) == 0 {
		return a.findPools(ctx, source, names)
	}
	if err := a.checkSource(source); err != nil {
		return nil, err
	}
	return a.engine().Name(source.Reference, names)
}

func (a *app) checkSource(source *poolSource) error {
	if source.Provider != "" {
		source.Cluster = cmp.Or(a.connection.takeCluster(), source.Cluster)
		source.Scope = cmp.Or(source.resourceGroup, source.namespace, source.via)
	}
	switch {
	case !source.given():
		return errors.New("no pools are named; pass -f FILE, or --provider and --cluster")
	case source.Provider != "" && len(source.files) > 0:
		return errors.New("-f and --provider are two ways to name pools; use one")
	case source.Provider != "" && source.Cluster == "":
		return errors.New("--provider needs --cluster, the provider's name or id for the cluster")
	case source.Provider != "ibm" && source.resourceGroup != "":
		return errors.New("--resource-group goes with --provider ibm; in a file, set spec.ibm.resourceGroup")
	case source.Provider != "hypershift" && source.namespace != "":
		return errors.New("--namespace goes with --provider hypershift; in a file, set spec.hypershift.namespace")
	case source.Provider != "ionos" && source.via != "":
		return errors.New("--via goes with --provider ionos; in a file, set spec.ionos.via")
	case !slices.Contains([]string{"", v1alpha1.ViaAPI, v1alpha1.ViaCrossplane}, source.via):
		return fmt.Errorf("--via %q is unknown; use API or Crossplane", source.via)
	}
	return nil
}

func (a *app) readFiles(ctx context.Context, files []string) (*manifest.Set, error) {
	if len(files) == 0 {
		return nil, errNoFiles
	}
	set, err := manifest.ReadWith(files, a.In, a.lookup(ctx))
	if err != nil {
		return nil, err
	}
	for _, policy := range set.Policies {
		a.warn("%s holds a rollout policy outside any Pool, which has no effect here", policy.File)
	}
	for _, omission := range set.Omissions {
		a.warn("%s", omission)
	}
	return set, nil
}

func pickPools(pools []v1alpha1.Pool, names []string) ([]v1alpha1.Pool, error) {
	if len(names) == 0 {
		return pools, nil
	}
	// A Pool's own name wins, so that one word never picks a second pool unawares.
	var picked []v1alpha1.Pool
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(pools), func(p v1alpha1.Pool) bool { return p.Name != name })
		if len(matches) == 0 {
			matches = slices.DeleteFunc(slices.Clone(pools), func(p v1alpha1.Pool) bool { return p.Spec.PoolName != name })
		}
		if len(matches) != 1 {
			return nil, fmt.Errorf("%q is not the name of one Pool in the files; use one of %s", name, report.Names(poolNames(pools)))
		}
		if !slices.Contains(poolNames(picked), matches[0].Name) {
			picked = append(picked, matches[0])
		}
	}
	return picked, nil
}

func poolNames(pools []v1alpha1.Pool) []string {
	names := make([]string, len(pools))
	for i := range pools {
		names[i] = pools[i].Name
	}
	return names
}
