package hostupdate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/shell"
)

func (s *session) target() *version.Version { return version.MustParseGeneric(s.steps.Kubernetes) }

// versions returns what the node runs, and every node's API server.
func (s *session) versions(ctx context.Context) (own nodeVersions, apiServers map[string]*version.Version, err error) {
	err = pool.Await(ctx, kubeadm.Patience, s.request.Waiting, func() (string, error) {
		node, err := s.node(ctx)
		if err == nil {
			apiServers, err = s.apiServers(ctx)
		}
		if err == nil {
			own, err = versionsOf(node, apiServers)
		}
		if err != nil {
			return fmt.Sprintf("the cluster's versions (%v)", err), nil
		}
		return "", nil
	})
	return own, apiServers, err
}

func (s *session) needsUpgrade(ctx context.Context) (bool, error) {
	if s.steps.Kubernetes == "" {
		return false, nil
	}
	own, _, err := s.versions(ctx)
	return err == nil && !own.isAt(s.target()), err
}

func (s *session) upgradeScript(call string, args ...string) string {
	for _, arg := range args {
		call += " " + shell.Quote(arg)
	}
	return s.packageScript("version=" + s.steps.Kubernetes + "\n" + script("upgrade") + call)
}

func (s *session) upgradeDownload(ctx context.Context) (job, error) {
	j := job{name: "fetch", title: "the download of Kubernetes " + s.steps.Kubernetes, text: s.upgradeScript("fetch")}
	k, err := s.readKubeadm(ctx)
	if err == nil && s.hasControlPlane && k.Settings.ImageRepository != "" {
		j.text = s.upgradeScript("fetch && pull_images", k.Settings.ImageRepository)
	}
	return j, err
}

// upgrade runs kubeadm and installs the kubelet, and returns once the Node reports the version.
func (s *session) upgrade(ctx context.Context, gate func() error) error {
	j := job{name: "upgrade", title: "the upgrade to Kubernetes " + s.steps.Kubernetes, gate: gate}
	state, err := s.look(ctx, j)
	if err != nil {
		return err
	}
	if state.began == "" {
		args, err := s.kubeadmArguments(ctx)
		if err != nil || args == nil {
			return err
		}
		j.text = s.upgradeScript("upgrade_node", args...)
	}
	if err := s.run(ctx, j); err != nil {
		return err
	}
	return s.awaitNode(ctx, "the kubelet to report version "+s.steps.Kubernetes, func(info *corev1.NodeSystemInfo) bool {
		reported, err := version.ParseGeneric(info.KubeletVersion)
		return err == nil && reported.EqualTo(s.target())
	})
}

// kubeadmArguments returns those of kubeadm upgrade, or nil for a node that has the version.
func (s *session) kubeadmArguments(ctx context.Context) ([]string, error) {
	target := s.target()
	own, apiServers, err := s.versions(ctx)
	if err != nil || own.isAt(target) {
		return nil, err
	}
	// The first control-plane node has changed these settings since they were read.
	k, err := kubeadm.ReadSettings(ctx, s.client)
	if err != nil || k == nil {
		return nil, cmp.Or(err, errors.New("ConfigMap kubeadm-config is gone; restore it"))
	}
	configured, err := version.ParseGeneric(k.Settings.KubernetesVersion)
	applied := false
	for name, server := range apiServers {
		if own.apiServer == nil && server.LessThan(target) {
			return nil, fmt.Errorf("the API server on node %s still runs %s, and no kubelet may be ahead of it; upgrade that node first", name, server)
		}
		applied = applied || name != own.name && server.AtLeast(target) && err == nil && configured.AtLeast(target)
	}
	args := []string{"node"}
	if own.apiServer != nil && !applied {
		args = []string{"apply", "v" + s.steps.Kubernetes, "--yes"}
	}
	// kubeadm forgets them, and would write the manifests without them.
	if s.hasPatches {
		args = append(args, "--patches", patchesFolder)
	}
	ignored := slices.Clone(s.host.IgnoredChecks)
	if k.Settings.DNS.Disabled {
		// kubeadm checks the migration of a CoreDNS that it does not manage, and fails where there is none.
		ignored = append(ignored, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
	}
	if target.Minor() >= firstWithoutCgroupV1 && allowsCgroupV1(k) {
		ignored = append(ignored, "SystemVerification")
	}
	if len(ignored) > 0 {
		args = append(args, "--ignore-preflight-errors", strings.Join(ignored, ","))
	}
	return args, nil
}
