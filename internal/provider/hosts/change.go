package hosts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// Resolve implements pool.Cluster. It checks the hosts that are to join, as hosts scaleup does.
func (s *site) Resolve(ctx context.Context, p *v1alpha1.Pool, all []*pool.Observed) (pool.Desired, error) {
	observed := pool.Find(all, p.ProviderPoolName())
	if observed == nil || len(validation.IsValidLabelValue(observed.Name)) > 0 {
		return pool.Desired{}, fmt.Errorf("group %s cannot name a pool in a label; give it a name that begins and ends with a letter or a digit", p.ProviderPoolName())
	}
	desired := pool.Desired{Pool: p, Shape: pool.Shape{
		Name: observed.Name, PerZone: observed.PerZone, Zones: observed.Zones, Labels: p.Spec.Labels, Taints: pool.TaintsOf(&p.Spec),
	}}
	var absent []string
	for _, m := range observed.Machines {
		if membershipOf(observed, m).absent {
			absent = append(absent, m.ID)
		}
	}
	if len(absent) == 0 {
		return desired, nil
	}
	dialer := remote.NewDialer()
	defer dialer.Close()
	scaleup, err := s.planJoin(ctx, dialer, absent, desired)
	if err != nil {
		return desired, err
	}
	_, desired.Warnings = scaleup.Findings()
	for _, failure := range scaleup.Failures {
		desired.Refusals = append(desired.Refusals, pool.Refusal{Change: pool.Change{Field: "the join", From: "not possible"}, Reason: failure})
	}
	for _, a := range scaleup.Additions {
		for _, failure := range a.Failures {
			desired.Refusals = append(desired.Refusals, pool.Refusal{Change: pool.Change{Field: "host " + a.Host, From: "not fit to join"}, Reason: failure})
		}
		if a.Stage == HalfJoined {
			desired.Warnings = append(desired.Warnings, a.Host+": an earlier join did not end, so it is reset first")
		}
	}
	return desired, nil
}

func (s *site) planJoin(ctx context.Context, dialer *remote.Dialer, hosts []string, desired pool.Desired) (*Scaleup, error) {
	scaleup := &Scaleup{Cluster: s.cluster, File: s.roster.File, roster: s.roster, dialer: dialer}
	for _, name := range hosts {
		a := newAddition(s.roster.Host(name), s.cluster)
		a.dress(desired.Labels, desired.Taints)
		a.Labels[poolLabel], a.marks = desired.Name, recordOf(desired)
		scaleup.Additions = append(scaleup.Additions, a)
	}
	return scaleup, scaleup.plan(ctx)
}

func recordOf(desired pool.Desired) string {
	record, _ := json.Marshal(desired.Metadata()) // It holds only strings.
	return string(record)
}

func (s *site) join(ctx context.Context, step pool.Step, desired pool.Desired, sink progress.Sink) error {
	dialer := remote.NewDialer()
	defer dialer.Close()
	scaleup, err := s.planJoin(ctx, dialer, step.Nodes, desired)
	if err != nil {
		return err
	}
	if failures, _ := scaleup.Findings(); len(failures) > 0 {
		return errors.New(strings.Join(failures, "; "))
	}
	if err := scaleup.Run(ctx, sink); err != nil {
		return err
	}
	for _, note := range slices.Concat(scaleup.Unmoved, scaleup.Advice) {
		sink.Note("left to do: " + note)
	}
	var failures []error
	for _, a := range scaleup.Additions {
		if a.Error != "" {
			failures = append(failures, fmt.Errorf("%s did not join: %s", a.Host, a.Error))
		}
	}
	return errors.Join(failures...)
}

// Apply implements pool.Cluster.
func (s *site) Apply(ctx context.Context, step pool.Step, desired pool.Desired, _ *pool.Observed, sink progress.Sink) error {
	if step.Kind == joinHosts {
		return s.join(ctx, step, desired, sink)
	}
	nodes := s.cluster.nodesOf(s.roster.Hosts)
	for _, host := range step.Nodes {
		err := s.cluster.editNode(ctx, nodes[host].Name, func(node *corev1.Node) {
			node.Labels, node.Spec.Taints = desired.Metadata().Apply(node.Labels, node.Spec.Taints, marksOf(node))
			node.Labels[poolLabel] = desired.Name
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, hostAnnotation, host)
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, marksAnnotation, recordOf(desired))
		})
		if err != nil {
			return unsettled(err)
		}
	}
	return nil
}
