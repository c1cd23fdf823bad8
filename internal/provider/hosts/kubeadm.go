package hosts

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/shell"
)

// withConfig keeps a script's input, which holds secrets, in $config until the script ends.
const withConfig = `config=/run/poolwright-kubeadm.yaml
trap 'rm -f "$config"' EXIT
(umask 077 && cat >"$config") || exit
`

// By the mark "joining" a later run knows the leftovers for its own. By "joined", a script that is sent
// again over a new connection knows that its work is done.
const (
	joinScript = `if [ "$(cat "$state/joined" 2>/dev/null)" = "$2" ]; then exit 0; fi
` + withConfig + `echo "$1" >"$state/joining"
systemctl enable kubelet >/dev/null 2>&1
logged kubeadm join --config "$config"
echo "$2" >"$state/joined"
rm -f "$state/joining"`
	uploadScript = withConfig + `kubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --config "$config" >/dev/null`
)

type kubeadmJoin struct {
	*Scaleup
	// master is set if a control-plane host is to join.
	master *master

	minting sync.Mutex
	token   token
}

func (j *kubeadmJoin) join(ctx context.Context) {
	defer j.revoke(ctx)
	// Workers are kept from an API whose etcd is changing, and control-plane hosts from each other.
	for _, a := range only(j.Pending(), func(a *Addition) bool { return a.ControlPlane }) {
		j.conclude(ctx, a, j.joinHost(ctx, a))
		j.tidy(ctx, j.Cluster.withdrawCertificates)
	}
	inParallel(j.Pending(), func(a *Addition) { j.conclude(ctx, a, j.joinHost(ctx, a)) })
}

func (j *kubeadmJoin) joinHost(ctx context.Context, a *Addition) error {
	if a.Stage == HalfJoined {
		if err := j.undo(ctx, a); err != nil {
			return err
		}
	}
	if a.Stage == Fresh {
		if err := j.runKubeadm(ctx, a); err != nil {
			return err
		}
	}
	if err := j.finish(ctx, a); err != nil {
		return err
	}
	if j.Cluster.kubeadm.Kubelet.ServerTLSBootstrap {
		if err := j.approve(ctx, a, servingRequest); err != nil {
			return err
		}
	}
	if a.ControlPlane && j.master != nil {
		return j.awaitEtcd(ctx, a)
	}
	return nil
}

// undo first lets a kubeadm that outlived its run come to an end. If that ends well, nothing is undone.
func (j *kubeadmJoin) undo(ctx context.Context, a *Addition) error {
	k := j.Cluster.kubeadm
	show := j.board.phase(a.Host, "resuming", "the earlier join to end")
	mark, err := a.conn.Run(ctx, exclusively(shell.Script{Text: `cat "$state/joining" 2>/dev/null; true`}))
	if err != nil {
		return err
	}
	node, err := j.Cluster.findNode(ctx, a.Node)
	if err != nil {
		return err
	}
	// The join may also have ended between the listing of the Nodes and the look at the host.
	justRegistered := node != nil && j.Cluster.node(a.Node) == nil
	if justRegistered && !isMachineOf(a.facts.machineID, node) {
		return fmt.Errorf("another machine has become node %s meanwhile; rename this host", a.Node)
	}
	if mark == "" && (a.facts.joining != "" || justRegistered) {
		a.Stage = Registered
		return nil
	}
	hasMember := a.ControlPlane && k.Stacked()
	if hasMember {
		if err := j.master.Expel(ctx, a.names(), show); err != nil {
			return err
		}
	}
	show("kubeadm reset to undo the earlier join")
	if err := runReset(ctx, a.conn, resetOf(k, a.socket, hasMember)); err != nil {
		return err
	}
	a.Stage = Fresh
	return j.Cluster.deleteNode(ctx, a.Node)
}

func (j *kubeadmJoin) runKubeadm(ctx context.Context, a *Addition) error {
	k := j.Cluster.kubeadm
	show := j.board.phase(a.Host, "joining", "")
	var certificateKey string
	if a.ControlPlane {
		var err error
		if certificateKey, err = j.prepareControlPlane(ctx, a, show); err != nil {
			return err
		}
	}
	t, err := j.freshToken(ctx, show)
	if err != nil {
		return err
	}
	config, err := joinConfiguration(k, a, t, certificateKey)
	if err != nil {
		return err
	}
	show("kubeadm join")
	limited, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	switch _, err = a.conn.Run(limited, exclusively(shell.Script{Text: joinScript, Args: []string{k.CAHashes[0], rand.Text()}, Input: config})); {
	case err == nil:
		return nil
	case limited.Err() != nil:
		err = fmt.Errorf("no end within %s", joinPatience)
	}
	return fmt.Errorf("kubeadm join: %w; %s/log on the host has the rest, and the same command tries again", redact(err, t.secret, certificateKey), stateFolder)
}

func (j *kubeadmJoin) freshToken(ctx context.Context, show func(string)) (token, error) {
	j.minting.Lock()
	defer j.minting.Unlock()
	if j.token != (token{}) {
		// The cluster deletes a token that has run out, as during a master's long join.
		if err := j.Cluster.renewToken(ctx, j.token); !apierrors.IsNotFound(err) {
			return j.token, err
		}
	}
	t, err := j.Cluster.mintToken(ctx, j.nodeNames(), show)
	if err == nil {
		j.token = t
	}
	return t, err
}

func (j *kubeadmJoin) nodeNames() (names []string) {
	for _, a := range j.Additions {
		names = append(names, a.Node)
	}
	return names
}

// prepareControlPlane returns the key under which the master has uploaded the control plane's certificates.
func (j *kubeadmJoin) prepareControlPlane(ctx context.Context, a *Addition, show func(string)) (string, error) {
	k := j.Cluster.kubeadm
	if k.Stacked() {
		if err := cmp.Or(j.master.Expel(ctx, a.names(), show), ctx.Err()); err != nil {
			return "", err
		}
	}
	if err := j.awaitEtcd(ctx, a); err != nil {
		return "", err
	}
	// An upload would leave the token of a killed run's upload with nothing to find it by.
	if err := j.Cluster.withdrawCertificates(ctx); err != nil {
		return "", err
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	key := hex.EncodeToString(secret)
	var stored struct{ APIVersion string }
	if err := yaml.Unmarshal([]byte(k.Configuration), &stored); err != nil {
		return "", err
	}
	// With the cluster's own configuration, kubeadm finds the certificates and looks no version up.
	config := fmt.Appendf(nil, "apiVersion: %s\nkind: InitConfiguration\ncertificateKey: %q\n---\n%s", stored.APIVersion, key, k.Configuration)
	j.board.phase(a.Host, "joining", "master "+j.master.name+" to upload the certificates")
	if _, err := j.master.conn.Run(ctx, shell.Script{Text: uploadScript, Input: config}); err != nil {
		return "", fmt.Errorf("uploading the certificates on master %s: %w", j.master.name, redact(err, key))
	}
	return key, nil
}

func (j *kubeadmJoin) awaitEtcd(ctx context.Context, a *Addition) error {
	show := func(waiting string) { j.board.phase(a.Host, "checking etcd", waiting) }
	return pool.Await(ctx, kubeadm.Patience, show, func() (string, error) {
		if !j.Cluster.kubeadm.Stacked() {
			if _, err := j.Cluster.get(ctx, "/readyz/etcd", new(struct{})); err != nil {
				return fmt.Sprintf("etcd to be healthy (%v)", err), nil
			}
			return "", nil
		}
		// The members of hosts that are yet to be undone are known to be ill.
		var later kubeadm.MachineNames
		for _, other := range only(j.Pending(), func(other *Addition) bool { return other != a }) {
			later = append(later, other.names()...)
		}
		return j.master.Trouble(ctx, later)
	})
}

func (j *kubeadmJoin) revoke(ctx context.Context) {
	j.tidy(ctx, func(ctx context.Context) error { return j.Cluster.revokeTokens(ctx, j.nodeNames()) })
}

// tidy takes a secret out of the cluster, even after an interrupt.
func (j *kubeadmJoin) tidy(ctx context.Context, remove func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if err := remove(ctx); err != nil {
		j.Advice = append(j.Advice, fmt.Sprintf("%v; it expires by itself, or delete it from kube-system", err))
	}
}

func redact(err error, secrets ...string) error {
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
