package hosts

import (
	"context"
	"fmt"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/shell"
)

// kubeadm's own phase for etcd is skipped. If it cannot remove the member it only warns, and wipes it all
// the same, which costs the other of two masters its quorum for good.
const resetScript = `data=$1; shift
logged kubeadm reset --force --skip-phases remove-etcd-member "$@"
if [ -n "$data" ]; then logged rm -rf -- "$data/member"; fi`

// reset undoes a join. With wipeEtcd, the host's member must have left etcd.
func resetOf(k *kubeadm.Cluster, socket string, wipeEtcd bool) shell.Script {
	script := shell.Script{Text: resetScript, Args: []string{"", "--cert-dir", k.CertificatesDir()}}
	if wipeEtcd {
		script.Args[0] = k.EtcdData()
	}
	if socket != "" {
		script.Args = append(script.Args, "--cri-socket", socket)
	}
	return script
}

func runReset(ctx context.Context, conn *remote.Conn, script shell.Script) error {
	if _, err := conn.Run(ctx, exclusively(script)); err != nil {
		return fmt.Errorf("the reset failed: %w; %s/log on the host has the rest", err, stateFolder)
	}
	return nil
}
