package cluster

import (
	"context"
	"encoding/json"
	"strconv"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/internal/view"
)

// conditionPatch is an item of a strategic merge patch.
type conditionPatch struct {
	corev1.NodeCondition
	Directive string `json:"$patch,omitempty"`
}

// SetMaintenance is SetMarks for a node that a person takes out or gives back. m may be nil.
func (c *Cluster) SetMaintenance(ctx context.Context, node *view.Node, m *view.Maintenance, marks view.Marks) error {
	version := strconv.FormatUint(node.Version, 10)
	// The conditions go first, as only the annotation shows a later run what is left to do.
	if isPublished(m) || isPublished(node.Maintenance) {
		published, err := c.publish(ctx, node.Name, version, m)
		switch {
		case apierrors.IsConflict(err):
			return ErrChanged
		case err == nil:
			version = published.ResourceVersion
		case !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err):
			return unlessGone(err)
		}
	}
	after := node.MarksOnly()
	view.SetMaintenance(after, m, marks)
	return c.patchMarks(ctx, node, after, version)
}

func isPublished(m *view.Maintenance) bool { return m != nil && m.State != view.Requested }

// publish sets or removes the conditions that Kubernetes 1.37 has for this. Earlier versions take any type.
func (c *Cluster) publish(ctx context.Context, node, version string, m *view.Maintenance) (*corev1.Node, error) {
	var change struct {
		Metadata metadataPatch `json:"metadata"`
		Status   struct {
			Conditions []conditionPatch `json:"conditions"`
		} `json:"status"`
	}
	change.Metadata.ResourceVersion = version
	for _, kind := range []struct {
		name  corev1.NodeConditionType
		state view.MaintenanceState
	}{{"MaintenanceInProgress", ""}, {"DrainInProgress", view.Draining}, {"Drained", view.Drained}} {
		condition := conditionPatch{corev1.NodeCondition{Type: kind.name, Status: corev1.ConditionFalse}, "delete"}
		if isPublished(m) {
			condition.Directive, condition.Reason, condition.Message = "", "TakenOut", m.String()
			condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.Now(), metav1.Now()
			if kind.state == "" {
				condition.Status, condition.LastTransitionTime = corev1.ConditionTrue, metav1.NewTime(m.Since)
			} else if kind.state == m.State {
				condition.Status = corev1.ConditionTrue
			}
		}
		change.Status.Conditions = append(change.Status.Conditions, condition)
	}
	patch, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	return c.Client.CoreV1().Nodes().Patch(ctx, node, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: view.FieldManager}, "status")
}

// User returns the name that the API server knows us by, or "" if it does not say.
func (c *Cluster) User(ctx context.Context) string {
	review, err := c.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}
