package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/report"
)

// poolList is how several Pools make one JSON document.
type poolList struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Items      []v1alpha1.Pool `json:"items"`
}

func (a *App) importCommand() *cobra.Command {
	var source PoolSource
	var output report.Format
	cmd := &cobra.Command{
		Use:     "import [POOL...] --provider NAME --cluster NAME",
		Short:   "Print Pool files for pools that exist",
		Long:    "Print a Pool for each pool of a cluster. Planning the result shows no change.",
		Example: a.Examples("import" + exampleCluster + " > pools.yaml"),
		RunE: func(cmd *cobra.Command, names []string) error {
			if source.Provider == "" {
				return errors.New("no cluster is named; pass --provider and --cluster")
			}
			found, err := a.gatherPools(cmd.Context(), &source, names)
			if err != nil {
				return err
			}
			pools := []v1alpha1.Pool{}
			for _, p := range found {
				p.Spec.Context = a.Connection.overrides.CurrentContext
				if err := a.reader().CheckPool(&p); err != nil {
					a.Warn("pool %s is left out, as no valid Pool describes it: %v", p.ProviderPoolName(), err)
					continue
				}
				pools = append(pools, p)
			}
			if len(pools) == 0 {
				return Exit(ExitFailed)
			}
			return a.printPools(output, pools)
		},
	}
	a.addProviderFlags(cmd, &source)
	AddOutputFlag(cmd, &output)
	return cmd
}

func (a *App) printPools(output report.Format, pools []v1alpha1.Pool) error {
	if output == report.JSON {
		return report.Data(a.Out, output, poolList{"v1", "List", pools})
	}
	for i := range pools {
		if i > 0 {
			fmt.Fprintln(a.Out, "---")
		}
		if err := report.Data(a.Out, report.YAML, pools[i]); err != nil {
			return err
		}
	}
	return nil
}
