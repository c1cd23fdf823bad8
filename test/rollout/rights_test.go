package rollout_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/workload"
)

// documentedRules returns the rules of the roles in a page of the manual.
func (r *rig) documentedRules(page string) []rbacv1.PolicyRule {
	text, err := os.ReadFile("../../docs/" + page)
	r.must(err)
	var rules []rbacv1.PolicyRule
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindAllSubmatch(text, -1) {
		for document := range strings.SplitSeq(string(block[1]), "---\n") {
			var role rbacv1.ClusterRole
			r.must(yaml.UnmarshalStrict([]byte(document), &role))
			rules = append(rules, role.Rules...)
		}
	}
	return rules
}

func (r *rig) actAs(user string, rules ...rbacv1.PolicyRule) {
	var err error
	r.kubeconfig, err = r.KubeconfigFor(r.ctx, user, rules...)
	r.must(err)
}

func TestForecastNeedsOnlyTheDocumentedReadingRole(t *testing.T) {
	r := newRig(t, 3)
	r.create(workload.Deployment("web", 6, workload.Pod{}), workload.PDB("web", "1"))
	rules := r.documentedRules("forecast.md")
	for _, rule := range rules {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
			t.Errorf("the role has the verbs %v", rule.Verbs)
		}
	}
	r.actAs("reader", rules...)
	if p := r.start("roll", "--dry-run").exits(0, "3 rolled"); strings.Contains(p.out.String(), "could be read") {
		t.Error("the role lacks something that the forecast reads")
	}
	r.roll().exits(1, "forbidden", "lists the rights needed")
	r.expectCordoned("")
}

func TestRolloutNeedsOnlyTheDocumentedRoles(t *testing.T) {
	r := newRig(t, 3)
	r.singleReplica(0)
	r.create(workload.DaemonSet("storage", workload.Pod{}))
	r.actAs("roller", append(r.documentedRules("forecast.md"), r.documentedRules("rollouts.md")...)...)
	r.rollWith("{singleReplica: Surge, afterUpdate: [{restartPods: {namespace: default, selector: app=storage}}]}").exits(0)
}

func TestForecastWithFewerRightsSaysWhatItCouldNotCheck(t *testing.T) {
	r := newRig(t, 2)
	r.actAs("narrow", rbacv1.PolicyRule{APIGroups: []string{"", "policy"}, Resources: []string{"nodes", "pods", "poddisruptionbudgets"}, Verbs: []string{"list"}})
	r.start("roll", "--dry-run").exits(0, "local volumes and the zones of volumes (no persistentvolumeclaims could be read)")
}
