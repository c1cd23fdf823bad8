package operators

import (
	"context"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	rookNamespace = "rook-ceph"
	osdApp        = "rook-ceph-osd"
	osdLabel      = "osd"
	osdHostLabel  = "topology-location-host"
)

// Rook runs Ceph OSDs that are pinned to their hosts, under one budget that allows one of them to
// go. While a host's data is degraded, which lasts well past its pods' return, each other host has
// a budget that allows nothing instead. It follows the operator's clusterdisruption/osd.go.
type Rook struct {
	// Hosts names the host of each OSD. A host is a failure domain, and may have several.
	Hosts []string
	// Recovery is how long Ceph takes to be clean once a host's OSDs are ready again.
	Recovery time.Duration
	// Overlap is how long the old budgets outlast the making of the new ones.
	Overlap time.Duration
}

type rook struct {
	*Running
	Rook
	owners []metav1.OwnerReference
	osds   []process
	// degraded holds the recovery of each host whose data is not clean.
	degraded map[string]*timer
	draining string
	overlap  timer
}

func (config Rook) install(ctx context.Context, r *Running) (controller, error) {
	owners, err := r.createOwner(ctx, cephClusterKind, metav1.ObjectMeta{Namespace: rookNamespace, Name: rookNamespace})
	if err != nil {
		return nil, err
	}
	for id, host := range config.Hosts {
		osd := workload.Deployment(osdApp+"-"+strconv.Itoa(id), 1, workload.Pod{
			CPU: "500m", Start: podStart, Stop: podStop,
			NodeSelector: map[string]string{corev1.LabelHostname: host}, Volumes: []corev1.Volume{hostPath("rook-data", "/var/lib/rook")},
		})
		labels := map[string]string{workload.AppLabel: osdApp, osdLabel: strconv.Itoa(id), osdHostLabel: host}
		osd.Namespace, osd.OwnerReferences, osd.Spec.Strategy.Type = rookNamespace, owners, appsv1.RecreateDeploymentStrategyType
		osd.Labels, osd.Spec.Selector.MatchLabels, osd.Spec.Template.Labels = labels, labels, labels
		if err := r.create(ctx, osd); err != nil {
			return nil, err
		}
	}
	return &rook{Running: r, Rook: config, owners: owners, osds: make([]process, len(config.Hosts)), degraded: map[string]*timer{}}, nil
}

// osd returns the running pod of an OSD, if it has one.
func (r *rook) osd(v *view, id int) *corev1.Pod {
	pods := v.podsLabelled(rookNamespace, osdLabel, strconv.Itoa(id))
	if i := slices.IndexFunc(pods, v.running); i >= 0 {
		return pods[i]
	}
	return nil
}

func (r *rook) reconcile(ctx context.Context, v *view) error {
	down := map[string]bool{}
	for id, host := range r.Hosts {
		pod := r.osd(v, id)
		if r.osds[id].died(v, pod) {
			r.degrade(host)
		}
		down[host] = down[host] || !v.ready(pod)
	}
	for host, recovering := range r.degraded {
		if recovering.held(!down[host], r.Recovery) {
			delete(r.degraded, host)
		}
	}
	if len(r.degraded) == 0 {
		r.draining = ""
	}
	return r.swapBudgets(ctx, v)
}

func (r *rook) degrade(host string) {
	for other := range r.degraded {
		if other != host && r.degraded[host] == nil {
			r.harm("Ceph lost an OSD on %s before it had recovered from %s", host, other)
		}
	}
	if r.degraded[host] = new(timer); r.draining == "" {
		r.draining = host
		r.did(BudgetsSwap)
	}
}

// swapBudgets creates before it deletes, so that no OSD is ever bare, and some are under two budgets.
func (r *rook) swapBudgets(ctx context.Context, v *view) error {
	wanted := r.budgets()
	for name, spec := range wanted {
		if v.budget(rookNamespace, name) == nil {
			meta := metav1.ObjectMeta{Namespace: rookNamespace, Name: name, OwnerReferences: r.owners}
			if err := r.create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: spec}); err != nil {
				return err
			}
		}
	}
	var outdated []string
	for key := range v.budgets {
		if _, keep := wanted[key.Name]; key.Namespace == rookNamespace && !keep {
			outdated = append(outdated, key.Name)
		}
	}
	if !r.overlap.held(len(outdated) > 0, r.Overlap) {
		return nil
	}
	for _, name := range outdated {
		if err := r.deleteBudget(ctx, rookNamespace, name); err != nil {
			return err
		}
	}
	return nil
}

func (r *rook) budgets() map[string]policyv1.PodDisruptionBudgetSpec {
	if r.draining == "" {
		return map[string]policyv1.PodDisruptionBudgetSpec{osdApp: {
			MaxUnavailable: new(intstr.FromInt32(1)),
			Selector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: workload.AppLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{osdApp}},
			}},
		}}
	}
	blocking := map[string]policyv1.PodDisruptionBudgetSpec{}
	for _, host := range r.Hosts {
		if host != r.draining {
			blocking[osdApp+"-host-"+host] = policyv1.PodDisruptionBudgetSpec{
				MaxUnavailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{osdHostLabel: host}},
			}
		}
	}
	return blocking
}

func (r *rook) healthy(v *view) bool {
	budget := v.budget(rookNamespace, osdApp)
	return budget != nil && int(budget.Status.CurrentHealthy) == len(r.Hosts) && budget.Status.DisruptionsAllowed > 0 && !slices.Contains(r.osds, process{})
}
