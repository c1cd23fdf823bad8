// Package hostscmd adds the hosts commands to the provider.
package hostscmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/homedir"

	"poolwright.dev/poolwright/internal/cli"
	"poolwright.dev/poolwright/internal/provider/hosts"
)

const (
	usualInventory     = "/etc/ansible/hosts"
	usualInstallerFile = "~/.config/openshift/installer.cfg.yml"
)

// Provider is the provider with its commands.
type Provider struct{ *hosts.Provider }

var _ cli.Commander = Provider{}

type commands struct{ *cli.App }

// Command implements cli.Commander.
func (Provider) Command(program *cli.App) (string, *cobra.Command) {
	a := commands{program}
	cmd := &cobra.Command{
		Use:     "hosts",
		Short:   "List, add and remove your own machines, from an Ansible inventory",
		Example: a.Examples("hosts list -i hosts.ini", "hosts scaleup -i hosts.ini", "hosts remove -i hosts.ini node3.example.com"),
	}
	cli.RequireSubcommand(cmd)
	cmd.AddCommand(a.listCommand(), a.scaleupCommand(), a.removeCommand())
	return "Your own machines:", cmd
}

func addRosterFlags(cmd *cobra.Command, files *hosts.Files) {
	flags := cmd.Flags()
	flags.StringVarP(&files.Inventory, "inventory", "i", "", "the inventory `FILE`, in INI or YAML, or a folder of them (default "+usualInventory+")")
	flags.StringVarP(&files.Installer, "configuration", "c", "", "read the quick installer's `FILE` instead")
	flags.Lookup("configuration").NoOptDefVal = usualInstallerFile
	flags.StringArrayVar(&files.VaultPasswords, "vault-password-file", nil, "a `FILE` or script with a password of Ansible Vault; repeatable")
}

// readRoster returns the arguments too, less the one that -c takes: pflag gives an optional value only after "=".
func (a commands) readRoster(ctx context.Context, files hosts.Files, args []string) (*hosts.Roster, []string, error) {
	if files.Installer == usualInstallerFile {
		for i, arg := range args {
			if extension := filepath.Ext(arg); extension == ".yml" || extension == ".yaml" || strings.ContainsAny(arg, `/\`) || exists(arg) {
				files.Installer, args = arg, append(args[:i:i], args[i+1:]...)
				break
			}
		}
	}
	switch {
	case files.Inventory != "" && files.Installer != "":
		return nil, nil, errors.New("-i and -c are two ways to name hosts; use one")
	case files.Inventory != "" || files.Installer != "":
	case os.Getenv("ANSIBLE_INVENTORY") == "" && !exists(usualInventory) && exists(inHome(usualInstallerFile)):
		files.Installer = usualInstallerFile
	default:
		files.Inventory = cmp.Or(os.Getenv("ANSIBLE_INVENTORY"), usualInventory)
	}
	files.Inventory, files.Installer = inHome(files.Inventory), inHome(files.Installer)
	if file := os.Getenv(hosts.VaultPasswordVariable); file != "" && len(files.VaultPasswords) == 0 {
		files.VaultPasswords = []string{inHome(file)}
	}
	roster, err := hosts.Read(ctx, files)
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range roster.Warnings {
		a.Warn("%v", warning)
	}
	// The playbook would use this one, so the checks must too.
	if path := roster.KubeconfigPath(); path != "" && exists(inHome(path)) {
		a.Connection.DefaultKubeconfig(inHome(path))
	}
	return roster, args, nil
}

func (a commands) hostsCluster(ctx context.Context) (*hosts.Cluster, error) {
	config, err := a.Connection.Config("")
	if err != nil {
		return nil, err
	}
	return hosts.Connect(ctx, config, a.Connection.ClusterName())
}

func inHome(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		return filepath.Join(homedir.HomeDir(), rest)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
