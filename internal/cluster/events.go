package cluster

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Event is a note on an object, for kubectl describe.
type Event struct {
	About           corev1.ObjectReference
	Warning         bool
	Reason, Message string
}

// RecordEvent writes an Event.
func (c *Cluster) RecordEvent(ctx context.Context, e Event) error {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "poolwright-"},
		InvolvedObject: e.About,
		Type:           corev1.EventTypeNormal,
		Reason:         e.Reason,
		Message:        e.Message,
		Source:         corev1.EventSource{Component: "poolwright"},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	_, err := c.Client.CoreV1().Events(cmp.Or(e.About.Namespace, metav1.NamespaceDefault)).Create(ctx, event, metav1.CreateOptions{})
	return err
}
