// Package hostupdate updates a node's own system: it upgrades Kubernetes and packages, runs a script, and reboots.
package hostupdate

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
	"poolwright.dev/poolwright/internal/runner"
	"poolwright.dev/poolwright/internal/shell"
)

//go:embed scripts
var scripts embed.FS

func script(name string) string {
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err) // The name is a constant.
	}
	return string(text)
}

// Updater implements runner.Preparer.
type Updater struct {
	// StepsOf says what is done to a node, where that differs between the pools of a rollout.
	StepsOf func(*runner.NodeUpdate) rollout.HostUpdate

	client    kubernetes.Interface
	dial      shell.Dialer
	operation rollout.Operation
	etcd      etcdTurn
	// refreshed holds the nodes whose package lists a check has refreshed.
	refreshed sync.Map

	mu sync.Mutex
	// kubeadm is nil on a cluster that kubeadm did not make.
	kubeadm     *kubeadm.Cluster
	kubeadmRead bool
}

var (
	_ runner.Updater  = (*Updater)(nil)
	_ runner.Preparer = (*Updater)(nil)
)

// New returns the Updater of an operation.
func New(client kubernetes.Interface, dial shell.Dialer, operation rollout.Operation) *Updater {
	return &Updater{
		StepsOf: func(*runner.NodeUpdate) rollout.HostUpdate { return operation.Host },
		client:  client, dial: dial, operation: operation, etcd: etcdTurn{turn: make(chan struct{}, 1)},
	}
}

// readKubeadm reads the cluster's settings once.
func (u *Updater) readKubeadm(ctx context.Context) (_ *kubeadm.Cluster, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.kubeadmRead {
		u.kubeadm, err = kubeadm.ReadSettings(ctx, u.client)
		u.kubeadmRead = err == nil
	}
	return u.kubeadm, err
}

// session is one connection to one node's host.
type session struct {
	*Updater
	request runner.NodeUpdate
	steps   rollout.HostUpdate
	host    *shell.Host
	// sentIn holds, by job, the boot in which it was last asked to begin.
	sentIn map[string]string
	system
}

// open connects. A patient one waits for a host that does not answer, as after an earlier runner's reboot.
func (u *Updater) open(ctx context.Context, request runner.NodeUpdate, patient bool) (*session, error) {
	s := &session{Updater: u, request: request, steps: u.StepsOf(&request), sentIn: map[string]string{}}
	tries := 0
	err := pool.Await(ctx, pool.Forever, request.Waiting, func() (string, error) {
		err := s.connect(ctx)
		if tries++; err != nil && !errors.Is(err, shell.ErrPodRefused) && (patient || errors.Is(err, shell.ErrLost) && tries < 2) {
			return fmt.Sprintf("the host to answer (%v)", err), nil
		}
		return "", err
	})
	if err != nil && s.host != nil {
		s.host.Close()
	}
	return s, err
}

func (s *session) connect(ctx context.Context) (err error) {
	if s.host == nil {
		if s.host, err = s.dial(ctx, s.request.Node, s.request.Member.Machine); err != nil {
			return err
		}
	}
	output, err := s.host.Run(ctx, shell.Script{Text: shell.FactFunction + script("facts")})
	s.system = systemOf(shell.Facts(output))
	return err
}

func (s *session) node(ctx context.Context) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return s.client.CoreV1().Nodes().Get(ctx, s.request.Node, metav1.GetOptions{})
}

// awaitNode waits for what the kubelet reports. The API server may be away meanwhile.
func (s *session) awaitNode(ctx context.Context, what string, shows func(*corev1.NodeSystemInfo) bool) error {
	return pool.Await(ctx, pool.Forever, s.request.Waiting, func() (string, error) {
		node, err := s.node(ctx)
		switch {
		case err != nil:
			return fmt.Sprintf("%s (%v)", what, err), nil
		case !shows(&node.Status.NodeInfo):
			return what, nil
		}
		return "", nil
	})
}

// apiTimeout bounds a call to an API server that an update may be restarting.
const apiTimeout = 10 * time.Second

// Prepare implements runner.Preparer.
func (u *Updater) Prepare(ctx context.Context, request runner.NodeUpdate) error {
	s, err := u.open(ctx, request, false)
	if u.waitsForDrain(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer s.host.Close()
	var jobs []job
	if s.steps.Kubernetes != "" {
		download, err := s.upgradeDownload(ctx)
		if err != nil {
			return err
		}
		jobs = append(jobs, download)
	}
	if s.steps.Packages {
		jobs = append(jobs, job{name: "download", title: "the download of its packages", text: s.packageScript(s.afterRefresh("download"))})
	}
	if line := u.operation.Prepare; line != "" {
		jobs = append(jobs, job{name: "prepare", title: "--prepare", text: line, users: true})
	}
	for _, j := range jobs {
		if err := s.run(ctx, j); err != nil {
			return err
		}
	}
	return nil
}

// Update implements runner.Updater. It returns once the host has booted again, if it reboots it.
func (u *Updater) Update(ctx context.Context, request runner.NodeUpdate) error {
	// A pod may fail to start for as long as a control plane is away.
	s, err := u.open(ctx, request, request.Resumed || u.operation.NodeImage != "")
	if err != nil {
		return err
	}
	defer s.host.Close()
	if unfit := s.unfit(s.steps); unfit != nil {
		return unfit
	}
	return s.guardingEtcd(ctx, func(mayGoDown func() error) error {
		if err := s.update(ctx, mayGoDown); err != nil || !request.Member.ControlPlane || s.scriptMayReboot() {
			return err
		}
		return s.awaitControlPlane(ctx)
	})
}

func (s *session) update(ctx context.Context, mayGoDown func() error) error {
	gate := func() error {
		if err := mayGoDown(); err != nil {
			return err
		}
		return s.request.Confirm(ctx)
	}
	if s.steps.Kubernetes != "" {
		if err := s.upgrade(ctx, gate); err != nil {
			return err
		}
	}
	if s.steps.Packages {
		if err := s.run(ctx, job{name: "packages", title: s.manager + "'s upgrade", text: s.packageScript(s.afterRefresh("upgrade")), gate: gate}); err != nil {
			return err
		}
	}
	if s.steps.Run != "" {
		if err := s.run(ctx, job{name: "run", title: "the script", text: s.steps.Run, users: true, mayReboot: s.scriptMayReboot(), gate: gate}); err != nil {
			return err
		}
	}
	if s.steps.Reboot == "" {
		return nil
	}
	return s.reboot(ctx, gate)
}

// afterRefresh keeps a call from working on old package lists.
func (s *session) afterRefresh(call string) string {
	if _, refreshed := s.refreshed.Load(s.request.Node); refreshed {
		return call
	}
	return "refresh && " + call
}

// scriptMayReboot reports whether the user's script may take the host down by itself, even after its end.
func (s *session) scriptMayReboot() bool {
	expect := s.operation.Expect
	return s.steps.Run != "" && s.steps.Reboot != rollout.RebootAlways && (expect == rollout.ExpectAlive || expect == rollout.ExpectReboot)
}
