package manifest

import (
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/budget"
)

func (r *reader) updateConfig(doc document) {
	doc.hasAPIVersion("v1")
	metadata := field{}.child("metadata")
	if name := doc.text("metadata", "name"); name != "" && name != budget.UpdateConfigName {
		doc.fail(doc.at("metadata", "name"), metadata.child("name"), "%s is not a ConfigMap that Poolwright reads; name it %s, or apply it with kubectl", quote(name), budget.UpdateConfigName)
		return
	}
	if namespace := doc.text("metadata", "namespace"); namespace != "" && namespace != budget.UpdateConfigNamespace {
		doc.fail(doc.at("metadata", "namespace"), metadata.child("namespace"), "the ConfigMap has no effect in %s; use %s", quote(namespace), budget.UpdateConfigNamespace)
	}
	r.declareOnce(doc, "the update ConfigMap", "merge the two")
	var configMap corev1.ConfigMap
	if !doc.decode(configMapSchema(), field{}, &configMap) {
		return
	}
	r.set.UpdateConfig = configMap.Data
	if configMap.Data == nil {
		r.set.UpdateConfig = map[string]string{}
	}
	problems := budget.ParseUpdateConfig(configMap.Data).Problems
	keys := map[string]*yaml.Node{}
	data, _ := find(doc.root, "data")
	entries, _ := pairs(data.value)
	for _, entry := range entries {
		keys[entry.key.Value] = entry.key
	}
	for _, p := range problems[:min(len(problems), maxProblems)] {
		r.set.Malformed = append(r.set.Malformed, Problem{doc.position(keys[p.Key]), field{path: "data"}.entry(p.Key).path, p.Message})
	}
}
