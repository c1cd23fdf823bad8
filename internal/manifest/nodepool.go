package manifest

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/api/v1alpha1"
)

const (
	nodePoolVersion = "hypershift.openshift.io/v1beta1"
	awsPath         = "spec.platform.aws."
)

// nodePool reads a HyperShift NodePool as the Pool that says the same.
func (r *reader) nodePool(doc document) {
	if !doc.hasAPIVersion(nodePoolVersion) {
		return
	}
	spec, platform := field{}.child("spec"), doc.text("spec", "platform", "type")
	switch {
	case platform != "AWS":
		doc.fail(doc.at("spec", "platform", "type"), spec.child("platform").child("type"), "%s is not a platform that Poolwright manages; use AWS", quote(platform))
		return
	case doc.text("spec", "clusterName") == "":
		doc.fail(doc.at("spec"), spec.child("clusterName"), "missing; add the HostedCluster's name")
		return
	}
	t := translate(doc)
	t.put("apiVersion", doc.root.Line, textNode(v1alpha1.APIVersion, doc.root.Line))
	t.put("kind", doc.root.Line, textNode(v1alpha1.PoolKind, doc.root.Line))
	t.take("spec.platform.type")
	for _, path := range [][2]string{
		{"metadata.name", "metadata.name"}, {"spec.nodeLabels", "spec.labels"}, {"spec.taints", "spec.taints"},
		{"spec.autoScaling", "spec.autoscaling"}, {"spec.clusterName", "spec.hypershift.cluster"},
		{"metadata.namespace", "spec.hypershift.namespace"}, {"spec.arch", "spec.hypershift.arch"},
		{"spec.release.image", "spec.hypershift.releaseImage"}, {"spec.management.autoRepair", "spec.hypershift.autoRepair"},
		{"spec.management.upgradeType", "spec.hypershift.upgradeType"}, {awsPath + "instanceType", "spec.hypershift.instanceType"},
		{awsPath + "instanceProfile", "spec.hypershift.instanceProfile"}, {awsPath + "subnet.id", "spec.hypershift.subnet"},
	} {
		t.move(path[0], path[1])
	}
	if _, scales := t.take("spec.autoScaling"); !t.move("spec.replicas", "spec.size") && !scales {
		t.put("spec.size", doc.root.Line, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: "0", Line: doc.root.Line})
	}
	if line := doc.root.Line; doc.text("metadata", "annotations", v1alpha1.ProtectionAnnotation) != "" {
		t.put("spec.deletionProtection", line, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true", Line: line})
	}
	t.nodePoolVolume()
	t.nodePoolTags()
	t.nodePoolPlacement()
	t.nodePoolBudget()

	body, _ := find(doc.root, "spec")
	var fields []string
	for _, omission := range t.omitted(body, spec) {
		omission.Message = "a Pool cannot state this; it is left as it is on a NodePool that exists"
		fields, r.set.Omissions = append(fields, omission.Field), append(r.set.Omissions, omission)
	}
	if line := body.key.Line; len(fields) > 0 {
		t.put("metadata.annotations", line, &yaml.Node{Kind: yaml.MappingNode, Line: line, Content: []*yaml.Node{
			textNode(v1alpha1.OmittedAnnotation, line), textNode(strings.Join(fields, ", "), line),
		}})
	}
	t.read(func(Problem) bool { return true })
}

func (t *translation) nodePoolVolume() {
	for _, key := range []string{"size", "type", "iops", "encrypted", "encryptionKey"} {
		if from := awsPath + "rootVolume." + key; t.text(from) != "0" {
			t.move(from, "spec.hypershift.rootVolume."+key)
		}
	}
}

// nodePoolTags turns a list of keys and values into a mapping.
func (t *translation) nodePoolTags() {
	list, found := t.take(awsPath + "resourceTags")
	if !found {
		return
	}
	tags := &yaml.Node{Kind: yaml.MappingNode, Line: list.key.Line}
	whole := list.value.Kind == yaml.SequenceNode
	for _, item := range list.value.Content {
		key, hasKey := find(resolve(item), "key")
		value, hasValue := find(resolve(item), "value")
		whole, tags.Content = whole && hasKey && hasValue, append(tags.Content, key.value, value.value)
	}
	if !whole {
		t.from.fail(list.key, field{path: awsPath + "resourceTags"}, "not a list of tags; give each entry a key and a value")
		return
	}
	t.put("spec.hypershift.tags", list.key.Line, tags)
	t.origins["spec.hypershift.tags"] = awsPath + "resourceTags"
}

// nodePoolPlacement keeps the reservation's id. The market type follows from the reservation.
func (t *translation) nodePoolPlacement() {
	const placement = awsPath + "placement."
	reserved := t.move(placement+"capacityReservation.id", "spec.hypershift.capacityReservation.id")
	if reserved {
		t.take(placement + "capacityReservation.marketType")
		t.take(placement + "capacityReservation.preference")
	}
	if reserved || t.text(placement+"marketType") == "OnDemand" {
		t.take(placement + "marketType")
	}
	if t.text(placement+"tenancy") == "default" {
		t.take(placement + "tenancy")
	}
}

// nodePoolBudget carries over how many nodes an update may add, and take down.
func (t *translation) nodePoolBudget() {
	const replace, rolling = "spec.management.replace", "spec.management.replace.rollingUpdate."
	if t.text("spec.management.upgradeType") == "InPlace" {
		// The API server fills this in whatever the type.
		t.take(replace)
		t.move("spec.management.inPlace.maxUnavailable", "spec.rollout.maxUnavailable")
		return
	}
	if t.text(replace+".strategy") == "RollingUpdate" {
		t.take(replace + ".strategy")
	}
	surges := t.move(rolling+"maxSurge", "spec.rollout.maxSurge")
	// In a Pool, 0 would hold every node back: a node counts as down while it drains.
	if stated := cmp.Or(t.text(rolling+"maxUnavailable"), "0"); stated != "0" && stated != "0%" {
		t.move(rolling+"maxUnavailable", "spec.rollout.maxUnavailable")
	} else if t.take(rolling + "maxUnavailable"); surges && t.text(rolling+"maxSurge") != "0" {
		t.move(rolling+"maxSurge", "spec.rollout.maxUnavailable")
	}
}
