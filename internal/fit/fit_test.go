package fit

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/view"
)

func TestFitsNamesTheConstraint(t *testing.T) {
	inBank := func(p *view.Pod) { p.Namespace = "bank" }
	anyBank := func(p *view.Pod) {
		term := &p.Needs.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "bank"}}
	}
	type podEdits = []func(*view.Pod)
	for name, c := range map[string]struct {
		node     func(*view.Node)
		resident *view.Pod
		pod      podEdits
		want     string
	}{
		"nothing in the way": {},
		"not Ready":          {node: func(n *view.Node) { n.Ready = false }, want: "is not Ready"},
		"cordon":             {node: underCordon, want: "is cordoned"},
		"taint":              {node: taintedBy("gpu", corev1.TaintEffectNoSchedule), want: "has taint gpu=true:NoSchedule"},
		"soft taint":         {node: taintedBy("gpu", corev1.TaintEffectPreferNoSchedule)},
		"selector":           {pod: podEdits{selecting(map[string]string{zone: "west"})}, want: "does not match its node selector or affinity"},
		"last of the CPUs":   {resident: replica("db", 1, "a", cpu(2500)), pod: podEdits{cpu(1500)}},
		"too few CPUs":       {resident: replica("db", 1, "a", cpu(2501)), pod: podEdits{cpu(1500)}, want: "lacks 1.5 CPUs"},
		"memory":             {pod: podEdits{func(p *view.Pod) { p.Needs.Requests.Memory = 17 << 30 }}, want: "lacks 17Gi of memory"},
		"GPUs": {
			pod:  podEdits{func(p *view.Pod) { p.Needs.Requests.Extended = map[corev1.ResourceName]int64{"nvidia.com/gpu": 2} }},
			want: "lacks 2 nvidia.com/gpu",
		},
		"host port":               {resident: replica("db", 1, "a", onPort80), pod: podEdits{onPort80}, want: "has host port 80/TCP in use"},
		"own anti-affinity":       {resident: replica("db", 1, "b"), pod: podEdits{avoiding("db", zone)}, want: "is ruled out by pod anti-affinity on " + zone},
		"another's anti-affinity": {resident: replica("db", 1, "a", avoiding("web", host)), want: "is ruled out by pod anti-affinity on " + host},
		"other namespace":         {resident: replica("db", 1, "a", inBank), pod: podEdits{avoiding("db", host)}},
		"namespace the View lacks": {
			resident: replica("db", 1, "a", inBank), pod: podEdits{avoiding("db", host), anyBank}, want: "is ruled out by pod anti-affinity on " + host,
		},
		"companion far away":   {resident: replica("db", 1, "c"), pod: podEdits{near("db", zone)}, want: "does not meet its pod affinity on " + zone},
		"first of its kind":    {pod: podEdits{near("web", zone)}},
		"skew":                 {resident: replica("web", 2, "b"), pod: podEdits{spreadOver(zone)}, want: "would break its topology spread over " + zone},
		"stopping pod no skew": {resident: replica("web", 2, "b", stopping), pod: podEdits{spreadOver(zone)}},
		"no topology label":    {pod: podEdits{spreadOver("rack")}, want: "lacks label rack"},
		"volume":               {pod: podEdits{claiming}, want: "cannot reach volume disk"},
		"unknown claim":        {pod: podEdits{claiming, inBank}},
		"not in its own way": {
			resident: replica("web", 1, "a", cpu(4000), onPort80, avoiding("web", host)), pod: podEdits{cpu(4000), onPort80, avoiding("web", host)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := threeNodes()
			if c.node != nil {
				c.node(nodes[0])
			}
			v := cluster(nodes)
			addVolume(v, zone, "west")
			if c.resident != nil {
				v.SetPod(c.resident)
			}
			if got := Fits(v, replica("web", 1, "", c.pod...), v.Node("a")); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTourVisitsEveryNodeOnce(t *testing.T) {
	for nodes := 1; nodes < 300; nodes++ {
		seen, tour := map[int]bool{}, nodeOrderOf(nodes)
		for at := 0; !seen[at] && at < nodes; at = tour.after(at) {
			seen[at] = true
		}
		if len(seen) != nodes {
			t.Fatalf("a tour of %d nodes visits %d", nodes, len(seen))
		}
	}
}
