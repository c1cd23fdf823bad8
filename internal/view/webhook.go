package view

import (
	"cmp"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Webhook is an admission webhook that sees evictions. It does so before any disruption budget.
type Webhook struct {
	Name string
	// Namespaces and Objects narrow what it sees.
	Namespaces, Objects labels.Selector
	// Conditions holds CEL expressions, all of which a request must meet.
	Conditions []string
}

// ValidatingWebhooksOf returns those of a configuration's webhooks that see evictions.
func ValidatingWebhooksOf(c *admissionv1.ValidatingWebhookConfiguration) []Webhook {
	var hooks []Webhook
	for i := range c.Webhooks {
		if w := &c.Webhooks[i]; handlesEvictions(w.Rules, w.SideEffects) {
			hooks = append(hooks, webhookOf(w.Name, w.NamespaceSelector, w.ObjectSelector, w.MatchConditions))
		}
	}
	return hooks
}

func mutatingWebhooksOf(c *admissionv1.MutatingWebhookConfiguration) []Webhook {
	var hooks []Webhook
	for i := range c.Webhooks {
		if w := &c.Webhooks[i]; handlesEvictions(w.Rules, w.SideEffects) {
			hooks = append(hooks, webhookOf(w.Name, w.NamespaceSelector, w.ObjectSelector, w.MatchConditions))
		}
	}
	return hooks
}

func webhookOf(name string, namespaces, objects *metav1.LabelSelector, conditions []admissionv1.MatchCondition) Webhook {
	// A missing selector selects everything.
	all := &metav1.LabelSelector{}
	hook := Webhook{Name: name, Namespaces: ParseSelector(cmp.Or(namespaces, all)), Objects: ParseSelector(cmp.Or(objects, all))}
	for _, condition := range conditions {
		hook.Conditions = append(hook.Conditions, condition.Expression)
	}
	return hook
}

// handlesEvictions ignores policy engines, which match every resource and have no side effects.
func handlesEvictions(rules []admissionv1.RuleWithOperations, effects *admissionv1.SideEffectClass) bool {
	inert := effects != nil && *effects == admissionv1.SideEffectClassNone
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return seesEvictions(rule) && (!inert || !containsAny(rule.APIGroups, "*") || !containsAny(rule.Resources, "*"))
	})
}

func seesEvictions(rule admissionv1.RuleWithOperations) bool {
	return containsAny(rule.Operations, admissionv1.Create, admissionv1.OperationAll) &&
		containsAny(rule.APIGroups, corev1.GroupName, "*") &&
		// A lone * stands for every resource, but for no subresource.
		containsAny(rule.Resources, "pods/eviction", "pods/*", "*/eviction", "*/*") &&
		(rule.Scope == nil || *rule.Scope != admissionv1.ClusterScope)
}

func containsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}

// SetWebhooks records the eviction webhooks of one configuration, named by its kind and name.
func (s *Objects) SetWebhooks(configuration string, hooks []Webhook) {
	if len(hooks) == 0 {
		delete(s.Webhooks, configuration)
		return
	}
	s.Webhooks[configuration] = hooks
}

// WebhookOf names an admission webhook that sees the pod's eviction, or returns "".
func (s *Objects) WebhookOf(pod *Pod) string {
	first := ""
	for _, hooks := range s.Webhooks {
		for _, hook := range hooks {
			// An Eviction has no labels of its own, though its authors may have meant the pod's.
			sees := hook.Objects.Matches(labels.Set(nil)) || hook.Objects.Matches(labels.Set(pod.Labels))
			if sees && (first == "" || hook.Name < first) && hook.Namespaces.Matches(s.namespaceLabels(pod.Namespace)) && mayMatch(hook.Conditions, pod) {
				first = hook.Name
			}
		}
	}
	return first
}

func (s *Objects) namespaceLabels(namespace string) labels.Set {
	if set, seen := s.Namespaces[namespace]; seen {
		return set
	}
	// The API server gives every namespace this label.
	return labels.Set{corev1.LabelMetadataName: namespace}
}

// maxConditionCost is far above the cost of matching a name, and bounds the time that a webhook's
// conditions add to a decision.
const maxConditionCost = 10_000

var (
	conditionEnv = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.OptionalTypes(), ext.Strings()) })
	// programs holds a function that returns the program for each expression seen so far. A cluster has few.
	programs sync.Map
)

// mayMatch reports whether a pod's eviction may meet a webhook's match conditions. It knows only the
// pod's name, so a condition that asks for more counts as met.
func mayMatch(conditions []string, pod *Pod) bool {
	for _, expression := range conditions {
		compiled, _ := programs.LoadOrStore(expression, sync.OnceValues(func() (cel.Program, error) { return compile(expression) }))
		program, err := compiled.(func() (cel.Program, error))()
		if err != nil {
			continue
		}
		names := map[string]string{"name": pod.Name, "namespace": pod.Namespace}
		if result, _, _ := program.Eval(map[string]any{"object": map[string]any{"metadata": names}, "request": names}); result == types.False {
			return false
		}
	}
	return true
}

func compile(expression string) (cel.Program, error) {
	env, err := conditionEnv()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(parsed, cel.CostLimit(maxConditionCost))
}
