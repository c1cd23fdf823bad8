package view

import (
	"slices"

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
		if w := &c.Webhooks[i]; answersEvictions(w.Rules, w.SideEffects) {
			hooks = append(hooks, Webhook{w.Name, narrowing(w.NamespaceSelector), narrowing(w.ObjectSelector), conditionsOf(w.MatchConditions)})
		}
	}
	return hooks
}

func mutatingWebhooksOf(c *admissionv1.MutatingWebhookConfiguration) []Webhook {
	var hooks []Webhook
	for i := range c.Webhooks {
		if w := &c.Webhooks[i]; answersEvictions(w.Rules, w.SideEffects) {
			hooks = append(hooks, Webhook{w.Name, narrowing(w.NamespaceSelector), narrowing(w.ObjectSelector), conditionsOf(w.MatchConditions)})
		}
	}
	return hooks
}

// narrowing parses a selector whose absence means everything.
func narrowing(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	return ParseSelector(selector)
}

func conditionsOf(conditions []admissionv1.MatchCondition) []string {
	var expressions []string
	for _, condition := range conditions {
		expressions = append(expressions, condition.Expression)
	}
	return expressions
}

// answersEvictions leaves out a policy engine, which checks every resource of every group and starts nothing.
func answersEvictions(rules []admissionv1.RuleWithOperations, effects *admissionv1.SideEffectClass) bool {
	inert := effects != nil && *effects == admissionv1.SideEffectClassNone
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return seesEvictions(rule) && (!inert || !holdsAny(rule.APIGroups, "*") || !holdsAny(rule.Resources, "*"))
	})
}

func seesEvictions(rule admissionv1.RuleWithOperations) bool {
	return holdsAny(rule.Operations, admissionv1.Create, admissionv1.OperationAll) &&
		holdsAny(rule.APIGroups, corev1.GroupName, "*") &&
		// A lone * stands for every resource, but for no subresource.
		holdsAny(rule.Resources, "pods/eviction", "pods/*", "*/eviction", "*/*") &&
		(rule.Scope == nil || *rule.Scope != admissionv1.ClusterScope)
}

func holdsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}

// SetWebhooks records the eviction webhooks of one configuration, named by its kind and name.
func (s *Surroundings) SetWebhooks(configuration string, hooks []Webhook) {
	if len(hooks) == 0 {
		delete(s.Webhooks, configuration)
		return
	}
	s.Webhooks[configuration] = hooks
}

// WebhookOf names an admission webhook that sees the pod's eviction, or returns "".
func (s *Surroundings) WebhookOf(pod *Pod) string {
	first := ""
	for _, hooks := range s.Webhooks {
		for _, hook := range hooks {
			// An Eviction has no labels of its own, though its authors may have meant the pod's.
			sees := hook.Objects.Matches(labels.Set(nil)) || hook.Objects.Matches(labels.Set(pod.Labels))
			if sees && (first == "" || hook.Name < first) && hook.Namespaces.Matches(s.namespaceLabels(pod.Namespace)) && mayMeet(hook.Conditions, pod) {
				first = hook.Name
			}
		}
	}
	return first
}

func (s *Surroundings) namespaceLabels(namespace string) labels.Set {
	if set, seen := s.Namespaces[namespace]; seen {
		return set
	}
	// The API server gives every namespace this label.
	return labels.Set{corev1.LabelMetadataName: namespace}
}
