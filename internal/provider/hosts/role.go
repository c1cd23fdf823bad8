package hosts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
)

const (
	rolePrefix        = "node-role.kubernetes.io/"
	controlPlaneLabel = rolePrefix + "control-plane"
)

// Role is what an inventory says a host's Node is to be.
type Role struct {
	ControlPlane bool              `json:"controlPlane"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []corev1.Taint    `json:"taints,omitempty"`
	// Schedulable is nil where the inventory leaves it to the release.
	Schedulable *bool `json:"schedulable,omitempty"`
}

func roleOf(host *inventory.Host) (Role, error) {
	vars := host.Vars()
	role := Role{ControlPlane: len(among(host, append([]string{newMasters}, masterGroups...))) > 0, Labels: map[string]string{}}
	err := cmp.Or(
		role.readNodeGroup(vars.Get("openshift_node_group_name"), vars.Get("openshift_node_groups")),
		role.readLabels(vars.Get("node_labels")),
		role.readLabels(vars.Get("openshift_node_labels")),
		role.readTaints(vars.Get("node_taints")),
	)
	if v := vars.Get("openshift_schedulable", "openshift_scheduleable"); v.IsSet() && err == nil {
		role.Schedulable = new(bool)
		*role.Schedulable, err = v.Bool()
	}
	return role, err
}

// takesPods applies the release's default: masters take pods only from OKD 3.9 to 3.11.
func (r Role) takesPods(c *Cluster) bool {
	if r.Schedulable != nil {
		return *r.Schedulable
	}
	return !r.ControlPlane || c.Kind == OKD3 && c.minor() >= 9
}

func (r Role) isInfra() bool {
	_, hasRole := r.Labels[rolePrefix+"infra"]
	return hasRole || r.Labels["region"] == "infra"
}

func (r *Role) setLabel(from inventory.Variable, key, value string) error {
	if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		return from.Problemf("is not a valid label; use up to 63 letters, digits, '-', '_' and '.' on each side")
	}
	r.Labels[key] = value
	return nil
}

func (r *Role) readLabels(v inventory.Variable) error {
	fields, err := v.Fields()
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value, err := fields[key].Text()
		if err := cmp.Or(err, r.setLabel(fields[key], key, value)); err != nil {
			return err
		}
	}
	return nil
}

var stockNodeGroups = map[string][]string{
	"node-config-master": {"master"}, "node-config-infra": {"infra"}, "node-config-compute": {"compute"},
	"node-config-master-infra": {"master", "infra"}, "node-config-all-in-one": {"master", "infra", "compute"},
}

func (r *Role) readNodeGroup(chosen, defined inventory.Variable) error {
	name, err := chosen.Text()
	if err != nil || name == "" {
		return err
	}
	// A list of the user's own replaces the stock groups.
	if stock := stockNodeGroups[strings.TrimSuffix(name, "-crio")]; stock != nil && !defined.IsSet() {
		for _, role := range stock {
			r.Labels[rolePrefix+role] = "true"
		}
		return nil
	}
	groups, err := defined.Items()
	if err != nil {
		return err
	}
	for _, group := range groups {
		fields, err := group.Fields()
		if err != nil {
			return err
		}
		if its, err := fields["name"].Text(); err != nil {
			return err
		} else if its == name {
			return eachText(fields["labels"], func(item inventory.Variable, label string) error {
				key, value, _ := strings.Cut(label, "=")
				return r.setLabel(item, key, value)
			})
		}
	}
	return chosen.Problemf("names %s, which is no node group; define it in openshift_node_groups", name)
}

func (r *Role) readTaints(v inventory.Variable) error {
	return eachText(v, func(item inventory.Variable, text string) error {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		known := slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect)
		if !known || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return item.Problemf("is not a taint; write it like gpu=true:NoSchedule")
		}
		r.Taints = append(r.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		return nil
	})
}

func eachText(list inventory.Variable, visit func(inventory.Variable, string) error) error {
	items, err := list.Items()
	for _, item := range items {
		var text string
		if err == nil {
			text, err = item.Text()
		}
		if err == nil {
			err = visit(item, text)
		}
	}
	return err
}
