package hostupdate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// lateReboot is how long after its script a host may still go down, as with shutdown -r +1.
const lateReboot = 75 * time.Second

const etcdRole = "node-role.kubernetes.io/etcd"

// etcdTurn lets one member be updated at a time. The rollout takes control-plane nodes singly, but not workers.
type etcdTurn struct {
	turn chan struct{}
	// last is the member that had the turn, if its script may yet reboot it.
	last *updatedMember
}

type updatedMember struct {
	node, bootID string
	controlPlane bool
	at           time.Time
}

// guardingEtcd runs an update. On a member of etcd, mayGoDown waits until the others are healthy, and the
// update is not over until this one is again.
func (s *session) guardingEtcd(ctx context.Context, update func(mayGoDown func() error) error) error {
	var trouble func(own bool) (string, error)
	err := pool.Await(ctx, kubeadm.Patience, s.request.Waiting, func() (waiting string, err error) {
		if trouble, err = s.etcdCheck(ctx); err != nil {
			return fmt.Sprintf("the API server to answer (%v)", err), nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	if trouble == nil {
		return update(func() error { return nil })
	}
	if len(s.etcd.turn) > 0 {
		s.request.Waiting("another etcd member's update to end")
	}
	select {
	case s.etcd.turn <- struct{}{}:
		defer func() { <-s.etcd.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.awaitLastMember(ctx); err != nil {
		return err
	}
	// A Node is Ready before its etcd has caught up, so the member that went before may not count yet.
	healthy := func(own bool) error {
		return pool.Await(ctx, kubeadm.Patience, s.request.Waiting, func() (string, error) {
			waiting, err := trouble(own)
			if err != nil {
				return unlessLost(err)
			}
			return waiting, nil
		})
	}
	err = update(func() error { return healthy(false) })
	if s.scriptMayReboot() {
		s.etcd.last = &updatedMember{s.request.Node, s.request.Member.Before.BootID, s.request.Member.ControlPlane, time.Now()}
	} else if err == nil {
		return healthy(true)
	}
	return err
}

// etcdCheck returns what says which member is not healthy, with or without the host's own. It is nil for a host that runs none.
func (s *session) etcdCheck(ctx context.Context) (trouble func(own bool) (string, error), _ error) {
	k, err := s.readKubeadm(ctx)
	if err != nil {
		return nil, err
	}
	if k == nil {
		node, err := s.node(ctx)
		if err != nil || !mayRunEtcd(node) {
			return nil, err
		}
		return func(own bool) (string, error) { return s.troubleInNodes(ctx, own), nil }, nil
	}
	names := append(kubeadm.MachineNames{s.request.Node}, s.names...)
	host := kubeadm.Host{Names: slices.Concat(names, s.host.Aliases), Listed: s.host.InEtcdGroup, ControlPlane: s.hasControlPlane, RunsEtcd: s.runsEtcd, Etcdctl: s.etcdctl}
	if stacked := k.Stacked() && (s.request.Member.ControlPlane || s.hasControlPlane); !stacked && !k.HasExternalMember(host) {
		return nil, nil
	}
	etcd := k.EtcdFrom(s.request.Node, s.host, s.etcdctl)
	return func(own bool) (string, error) {
		if own {
			return etcd.Trouble(ctx, nil)
		}
		return etcd.Trouble(ctx, names)
	}, nil
}

func mayRunEtcd(node *corev1.Node) bool {
	_, has := node.Labels[etcdRole]
	return has || view.NodeOf(node).ControlPlane
}

// troubleInNodes judges an etcd that cannot be asked by what k3s and RKE2 show of it: its Nodes, and its static pods.
func (s *session) troubleInNodes(ctx context.Context, own bool) (waiting string) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	nodes, nodesErr := s.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := s.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=etcd"})
	if err := cmp.Or(nodesErr, podsErr); err != nil {
		return fmt.Sprintf("the API server to answer (%v)", err)
	}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		noVoter := func(c corev1.NodeCondition) bool { return c.Type == "EtcdIsVoter" && c.Status != corev1.ConditionTrue }
		podDown := func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name && isDown(pod) }
		if mayRunEtcd(node) && (own || node.Name != s.request.Node) && (!view.NodeOf(node).Ready || slices.ContainsFunc(node.Status.Conditions, noVoter) || slices.ContainsFunc(pods.Items, podDown)) {
			return "etcd to be healthy on " + node.Name
		}
	}
	return ""
}

// awaitLastMember waits for a member that may be about to go down, as until then it would pass the check.
func (s *session) awaitLastMember(ctx context.Context) error {
	last := s.etcd.last
	if last == nil || last.node == s.request.Node || last.controlPlane && s.request.Member.ControlPlane {
		return nil
	}
	return pool.Await(ctx, pool.Forever, s.request.Waiting, func() (string, error) {
		node, err := s.client.CoreV1().Nodes().Get(ctx, last.node, metav1.GetOptions{})
		if err == nil && node.Status.NodeInfo.BootID != last.bootID || time.Since(last.at) > lateReboot {
			return "", nil
		}
		return "etcd member " + last.node + " to be back", nil
	})
}
