package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/cluster"
)

// announceUpdateConfig leaves Events on IBM's update ConfigMap: that this rollout goes by it, and what is wrong with it.
func (r *run) announceUpdateConfig(data map[string]string) {
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: budget.UpdateConfigNamespace, Name: budget.UpdateConfigName}
	ctx, cancel := context.WithTimeout(r.ctx, eventTimeout)
	defer cancel()
	// kubectl describe shows only the Events that have the object's UID. A list needs no further right.
	found, err := r.cluster.Client.CoreV1().ConfigMaps(about.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + about.Name})
	if err == nil && len(found.Items) > 0 {
		about.UID = found.Items[0].UID
	}
	valid := maps.Clone(data)
	for _, problem := range budget.ParseUpdateConfig(data).Problems {
		message := problem.Key + ": " + problem.Message
		r.sink.Note("warning: " + budget.UpdateConfigName + ": " + message)
		r.announce(cluster.Event{About: about, Warning: true, Reason: "MalformedEntry", Message: message})
		delete(valid, problem.Key)
	}
	if len(valid) > 0 {
		entries := strings.Join(slices.Sorted(maps.Keys(valid)), ", ")
		r.announce(cluster.Event{About: about, Reason: "RolloutStarted", Message: fmt.Sprintf("Rollout %s (%s) goes by %s", r.record.ID, r.record.Title, entries)})
	}
}
