//go:build release

package release_test

import (
	"strings"
	"testing"

	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

func TestChartInstallsWithEveryOptionAndGrantsNoMoreThanAsked(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{Bare: true})
	s := shell{T: t, dir: checkout}
	s.check(err)
	t.Cleanup(plane.Stop)
	s.env = []string{"KUBECONFIG=" + plane.Kubeconfig, "KUBECACHEDIR=" + t.TempDir()}
	s.check(plane.Define(t.Context(), []*crd.CustomResourceDefinition{
		controlplane.LooseKind("monitoring.coreos.com", "v1", "PodMonitor", crd.NamespaceScoped),
		controlplane.LooseKind("monitoring.coreos.com", "v1", "PrometheusRule", crd.NamespaceScoped),
	}))
	for _, namespace := range []string{"team", "clusters"} {
		s.run(plane.Kubectl, "create", "namespace", namespace)
	}
	rights := func(want map[string]bool) {
		t.Helper()
		for question, allowed := range want {
			answer, _ := s.try(plane.Kubectl, append([]string{"auth", "can-i", "--as", "system:serviceaccount:ops:pw"}, strings.Fields(question)...)...)
			if strings.HasPrefix(answer, "yes") != allowed {
				t.Errorf("can it %s? %s", question, answer)
			}
		}
	}

	s.run("helm", "install", "pw", "deploy/chart", "--namespace", "ops", "--create-namespace")
	rights(map[string]bool{
		"get secret/poolwright -n team": true, "create pods --subresource eviction -n team": true, "watch pools.poolwright.dev -A": true,
		"get secret/other -n team": false, "list secrets -n ops": false, "create pods -n team": false, "delete pools.poolwright.dev -n team": false,
		"create configmaps -n team": false, "update lease/kube-scheduler -n kube-system": false,
		"create pods -n kube-system": false, "create pods --subresource exec -n kube-system": false, "patch rollouts.poolwright.dev -n team": false,
	})

	s.run("helm", "upgrade", "pw", "deploy/chart", "--namespace", "ops", "--set", "runOnNodes=true")
	rights(map[string]bool{"create pods -n kube-system": true, "create pods --subresource exec -n kube-system": true, "create pods --subresource exec -n team": false})

	s.run("helm", "upgrade", "pw", "deploy/chart", "--namespace", "ops", "--set-json", `{
		"watchNamespaces": ["team"], "trustedNamespaces": ["team"], "secretNames": [], "ownNodes": false, "hypershiftNamespaces": ["clusters"], "hypershiftControlPlanes": ["default"],
		"crossplane": true, "ibmTrustedProfile": "nodes", "env": [{"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"}],
		"monitoring": {"podMonitor": true, "alerts": true}, "serviceAccount": {"annotations": {"example.com/role": "nodes: all"}},
		"image": {"tag": "1.0", "pullSecrets": ["pull"]}, "tolerations": [{"operator": "Exists"}], "priorityClassName": "system-cluster-critical"}`)
	rights(map[string]bool{
		"get secret/other -n team": true, "create configmaps -n clusters": true,
		"get secret/poolwright -n default": false, "patch nodes": false, "list pods -n team": false,
	})
	// can-i cannot ask about a kind that the cluster lacks, but lists the rules for it.
	if rules := s.run(plane.Kubectl, "auth", "can-i", "--list", "--as", "system:serviceaccount:ops:pw", "-n", "default"); !strings.Contains(rules, "machines.cluster.x-k8s.io") {
		t.Errorf("in a control plane's namespace, its rights are:\n%s", rules)
	}
	if rule := s.run(plane.Kubectl, "get", "prometheusrules", "-n", "ops", "-o", "yaml"); !strings.Contains(rule, "{{ $labels.pool }}") {
		t.Errorf("the alerts are:\n%s", rule)
	}
	if out, err := s.try("helm", "template", "deploy/chart", "--set", "watchNamespace=team"); err == nil {
		t.Errorf("a mistyped value was taken:\n%.200s", out)
	}

	// Losing the kind would delete every Pool, and with them the pools.
	s.run("helm", "uninstall", "pw", "--namespace", "ops")
	s.run(plane.Kubectl, "get", "pools.poolwright.dev")
}
