package manifest

import (
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/budget"
)

func (r *Reader) updateConfig(doc Document) {
	doc.HasAPIVersion("v1")
	if name := doc.Text("metadata", "name"); name != "" && name != budget.UpdateConfigName {
		doc.Fail(doc.At("metadata", "name"), "metadata.name", "%s is not a ConfigMap that Poolwright reads; name it %s, or apply it with kubectl", Quote(name), budget.UpdateConfigName)
		return
	}
	if namespace := doc.Text("metadata", "namespace"); namespace != "" && namespace != budget.UpdateConfigNamespace {
		doc.Fail(doc.At("metadata", "namespace"), "metadata.namespace", "the ConfigMap has no effect in %s; use %s", Quote(namespace), budget.UpdateConfigNamespace)
	}
	r.declareOnce(doc, "the update ConfigMap", "merge the two")
	var configMap corev1.ConfigMap
	if !doc.decode(configMapSchema(), field{}, &configMap) {
		return
	}
	r.Set.UpdateConfig = configMap.Data
	if configMap.Data == nil {
		r.Set.UpdateConfig = map[string]string{}
	}
	problems := budget.ParseUpdateConfig(configMap.Data).Problems
	keys := map[string]*yaml.Node{}
	data, _ := Find(doc.Root, "data")
	entries, _ := Pairs(data.Value)
	for _, entry := range entries {
		keys[entry.Key.Value] = entry.Key
	}
	for _, p := range problems[:min(len(problems), maxProblems)] {
		r.Set.Malformed = append(r.Set.Malformed, Problem{doc.position(keys[p.Key]), field{path: "data"}.entry(p.Key).path, p.Message})
	}
}
