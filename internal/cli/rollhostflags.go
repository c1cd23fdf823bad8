package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"poolwright.dev/poolwright/internal/hostupdate"
	"poolwright.dev/poolwright/internal/roll"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/shell"
)

var rebootModes = map[string]rollout.RebootMode{"always": rollout.RebootAlways, "if-required": rollout.RebootIfRequired}

// addHostFlags adds the updates that Poolwright makes on each node's host.
func addHostFlags(cmd *cobra.Command, o *roll.Options) {
	flags := cmd.Flags()
	flags.Func("reboot", "reboot each node, or those that ask for it; `WHEN` is always or if-required", func(text string) error {
		if o.Host.Reboot = rebootModes[text]; o.Host.Reboot == "" {
			return errors.New("use always or if-required")
		}
		return nil
	})
	CompleteFlag(cmd, "reboot", slices.Sorted(maps.Keys(rebootModes))...)
	flags.BoolVar(&o.Host.Packages, "packages", false, "upgrade each node's packages, but for Kubernetes' own, and reboot it if required")
	flags.Func("kubernetes", "upgrade a kubeadm cluster to this `VERSION`, such as 1.34.3", func(text string) (err error) {
		o.Host.Kubernetes, err = hostupdate.ParseVersion(text)
		return err
	})
	flags.StringVar(&o.Host.Run, "run", "", "shell `SCRIPT` to run as root on each drained node")
	flags.StringVar(&o.NodeImage, "node-image", "", "`IMAGE`, with sleep and nsenter, of the pod that reaches a node (default "+shell.DefaultImage+")")
}

// asSaved undoes what an editor may have done to a script that was pasted in with $(cat FILE).
var asSaved = strings.NewReplacer("\ufeff", "", "\r\n", "\n")

func (f *rollFlags) checkHostFlags(cmd *cobra.Command) error {
	onHosts, expect := !f.Host.IsZero(), f.Expect
	for _, command := range []struct {
		flag string
		text *string
	}{{"run", &f.Host.Run}, {"when", &f.When}, {"prepare", &f.Prepare}, {"undo", &f.Undo}} {
		// The shell has taken the last line feed away, but not its carriage return.
		*command.text = strings.TrimSuffix(asSaved.Replace(*command.text), "\r")
		switch text := *command.text; {
		case cmd.Flags().Changed(command.flag) && strings.TrimSpace(text) == "":
			return fmt.Errorf("--%s is empty; give a command, or leave it out", command.flag)
		case onHosts && isLocalFile(text):
			return fmt.Errorf(`--%s runs on the node, and %s is a file on this machine; send its text with --%[1]s "$(cat %[2]s)"`, command.flag, text)
		}
	}
	switch {
	case onHosts && (f.exec != "" || f.Operation != ""):
		return fmt.Errorf("--%s is another way to update a node than --packages, --reboot, --kubernetes and --run; use one", cmp.Or(f.Operation, "exec"))
	case onHosts && expect != "" && (f.Host.Run == "" || f.Host.Reboot == rollout.RebootAlways):
		return errors.New("--expect says how your own command ends, and Poolwright sees this update through itself; leave it out")
	case onHosts && expect == rollout.ExpectReplace:
		return errors.New("a script on a node cannot replace that node; use --exec")
	case !onHosts && f.NodeImage != "":
		return errors.New("--node-image is for --packages, --reboot, --kubernetes and --run; leave it out")
	case !onHosts && f.exec == "" && f.Undo != "":
		return errors.New("--undo runs where the update does; add --run or --packages for the node, or --exec for this machine")
	case !onHosts && f.exec == "" && (f.When != "" || f.Prepare != ""):
		return errors.New("--when and --prepare run where the update does; add --run or --reboot for the node, or --exec for this machine")
	}
	return nil
}

// isLocalFile leaves out absolute paths, which a node may well have too.
func isLocalFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && !filepath.IsAbs(path)
}
