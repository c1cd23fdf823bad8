package medley

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod draws an unscheduled pod. It never tolerates a cordon or a node that is not Ready.
func (d Dice) Pod(name string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Pick(d, "shop", "shop", "bank"), Name: name,
			Labels: map[string]string{"app": Pick(d, apps...), "version": Pick(d, "1", "2")},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{d.container("main")}, Affinity: d.affinity()},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	spec := &pod.Spec
	if d.oneIn(8) {
		spec.InitContainers = []corev1.Container{d.container("first")}
		if len(spec.Containers[0].Ports) > 0 {
			spec.InitContainers[0].Ports = nil
		}
		if d.oneIn(2) {
			spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
	}
	if d.oneIn(6) {
		spec.NodeSelector = map[string]string{"pool": Pick(d, pools...)}
	}
	if d.oneIn(3) {
		spec.Tolerations = []corev1.Toleration{Pick(d,
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Value: Pick(d, apps...)},
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		)}
	}
	if d.oneIn(6) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: Pick(d, claimNames()...)}
		spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
	for _, key := range topologyKeys {
		if d.oneIn(5) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, d.spread(key))
		}
	}
	return pod
}

var topologyKeys = []string{corev1.LabelHostname, corev1.LabelTopologyZone, rackLabel}

func (d Dice) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: "sandbox.invalid/app:1"}
	if !d.oneIn(10) {
		c.Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(Pick(d, "100m", "500m", "1", "2")),
			corev1.ResourceMemory: resource.MustParse(Pick(d, "128Mi", "1Gi", "4Gi")),
		}
		if d.oneIn(10) {
			c.Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("20Gi")
		}
		if d.oneIn(10) {
			c.Resources.Requests[gpu] = resource.MustParse(Pick(d, "1", "2"))
			c.Resources.Limits = corev1.ResourceList{gpu: c.Resources.Requests[gpu]}
		}
	}
	if d.oneIn(4) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: 80, HostPort: Pick[int32](d, 80, 80, 80, 443),
			Protocol: Pick(d, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
			HostIP:   Pick(d, "", "0.0.0.0", "127.0.0.1", "127.0.0.2"),
		}}
	}
	return c
}

// Selector draws a selector of pods.
func (d Dice) Selector() *metav1.LabelSelector {
	expression := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: values}}}
	}
	switch app := Pick(d, apps...); d(12) {
	case 11:
		return nil
	case 10:
		return &metav1.LabelSelector{}
	case 9, 8:
		return expression(metav1.LabelSelectorOpExists)
	case 7:
		return expression(metav1.LabelSelectorOpNotIn, app)
	case 6, 5:
		return expression(metav1.LabelSelectorOpIn, app, Pick(d, apps...))
	case 4:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app, "version": "1"}}
	default:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	}
}

func (d Dice) spread(key string) corev1.TopologySpreadConstraint {
	policies := []*corev1.NodeInclusionPolicy{nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore)}
	c := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: Pick[int32](d, 1, 1, 1, 2), LabelSelector: d.Selector(), WhenUnsatisfiable: corev1.DoNotSchedule,
		NodeAffinityPolicy: Pick(d, policies...), NodeTaintsPolicy: Pick(d, policies...),
	}
	if d.oneIn(4) {
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
	} else if d.oneIn(3) {
		c.MinDomains = new(Pick[int32](d, 2, 3, 4))
	}
	if s := c.LabelSelector; s != nil && s.MatchLabels["version"] == "" && d.oneIn(4) {
		c.MatchLabelKeys = []string{"version", "absent"}
	}
	return c
}

func (d Dice) affinity() *corev1.Affinity {
	var a corev1.Affinity
	if d.oneIn(5) {
		a.NodeAffinity = d.nodeAffinity()
	}
	if d.oneIn(5) {
		required, preferred := d.podTerms()
		a.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	if d.oneIn(4) {
		required, preferred := d.podTerms()
		a.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	if a == (corev1.Affinity{}) {
		return nil
	}
	return &a
}

func nodeTerm(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

func (d Dice) nodeAffinity() *corev1.NodeAffinity {
	var a corev1.NodeAffinity
	var required []corev1.NodeSelectorTerm
	for range 1 + d(2) {
		term := Pick(d,
			nodeTerm(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, Pick(d, zones...)),
			nodeTerm("pool", corev1.NodeSelectorOpNotIn, Pick(d, pools...)),
			nodeTerm("generation", corev1.NodeSelectorOpGt, "3"),
			nodeTerm(rackLabel, corev1.NodeSelectorOpExists),
			corev1.NodeSelectorTerm{MatchFields: nodeTerm(metav1.ObjectNameField, corev1.NodeSelectorOpIn, nodeName(d(2))).MatchExpressions},
		)
		if d.oneIn(3) {
			preferred := corev1.PreferredSchedulingTerm{Weight: int32(1 + d(20)), Preference: term}
			a.PreferredDuringSchedulingIgnoredDuringExecution = append(a.PreferredDuringSchedulingIgnoredDuringExecution, preferred)
		} else {
			required = append(required, term)
		}
	}
	if required != nil {
		a.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: required}
	}
	return &a
}

func (d Dice) podTerms() (required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	for range 1 + d(2) {
		term := corev1.PodAffinityTerm{TopologyKey: Pick(d, topologyKeys...), LabelSelector: d.Selector()}
		if d.oneIn(4) {
			term.Namespaces = []string{Pick(d, namespaces...), Pick(d, namespaces...)}
		}
		if d.oneIn(4) {
			term.NamespaceSelector = Pick(d, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "bank-team"}})
		}
		if d.oneIn(3) {
			preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: int32(1 + d(100)), PodAffinityTerm: term})
		} else {
			required = append(required, term)
		}
	}
	return required, preferred
}
