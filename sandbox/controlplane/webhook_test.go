package controlplane_test

import (
	"context"
	"net/http"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	policyv1 "k8s.io/api/policy/v1"
	crd "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
)

func evict(t *testing.T, plane *controlplane.Plane, pod string, dryRun ...string) error {
	return plane.Client.PolicyV1().Evictions("default").Evict(t.Context(), &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: pod, Namespace: "default"}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
	})
}

func TestWebhookHearsEvictionsBeforeTheBudget(t *testing.T) {
	plane := settledWith(t, workload.BarePod("vm", workload.Pod{}), workload.PDB("vm", "0"), workload.BarePod("web", workload.Pod{}))
	heard := make(chan controlplane.Eviction, 3)
	stop, err := plane.ServeEvictions(t.Context(), controlplane.EvictionWebhook{
		Name: "interceptor.example.test", FailurePolicy: registrationv1.Fail,
		Review: func(_ context.Context, e controlplane.Eviction) *metav1.Status {
			if heard <- e; e.Pod == "vm" {
				return controlplane.Refusal(http.StatusInternalServerError, "moving it")
			}
			return nil
		},
	})
	must(t, err)
	defer stop()

	for _, dryRun := range [][]string{{metav1.DryRunAll}, nil} {
		if err := evict(t, plane, "vm", dryRun...); !apierrors.IsInternalError(err) {
			t.Fatalf("evict = %v, want the webhook's status 500", err)
		}
		if got, want := <-heard, (controlplane.Eviction{Namespace: "default", Pod: "vm", DryRun: dryRun != nil}); got != want {
			t.Errorf("the webhook heard %+v, want %+v", got, want)
		}
	}
	must(t, evict(t, plane, "web"))
	awaitPod(t, plane, "web", gone)
}

func TestResetRemovesWebhooksAndCustomObjects(t *testing.T) {
	plane, ctx := settledWith(t), t.Context()
	stop, err := plane.ServeEvictions(ctx, controlplane.EvictionWebhook{Name: "dead.example.test", FailurePolicy: registrationv1.Fail})
	must(t, err)
	stop()
	must(t, plane.Define(ctx, []*crd.CustomResourceDefinition{controlplane.LooseKind("example.test", "v2", "Widget", crd.ClusterScoped)}))
	const widgets = "/apis/example.test/v2/widgets"
	rest := plane.Client.Discovery().RESTClient()
	must(t, rest.Post().AbsPath(widgets).SetHeader("Content-Type", "application/json").
		Body([]byte(`{"apiVersion":"example.test/v2","kind":"Widget","metadata":{"name":"held","finalizers":["example.test/hold"]}}`)).Do(ctx).Error())

	must(t, plane.Reset(ctx))
	if err := rest.Get().AbsPath(widgets, "held").Do(ctx).Error(); !apierrors.IsNotFound(err) {
		t.Errorf("get the custom object = %v, want not found", err)
	}
	must(t, workload.Create(ctx, plane.Client, workload.BarePod("web", workload.Pod{})))
	must(t, evict(t, plane, "web"))
}
