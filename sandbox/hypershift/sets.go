package hypershift

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
)

// set is a MachineSet.
type set struct {
	name, uid string
	created   time.Time
	template
	replicas int
	spec     written
}

// template is what a set's machines are made from.
type template struct {
	launchSettings
	version string
}

func (p *pool) newest() *set { return p.sets[len(p.sets)-1] }

// accept passes a spec on to Cluster API.
func (p *pool) accept(n *nodePool) {
	p.accepted = n
	if bounds := n.Spec.AutoScaling; bounds != nil {
		p.replicas = min(max(p.replicas, bounds.Min), bounds.Max)
	} else {
		p.replicas = n.Spec.Replicas
	}
	wanted := template{n.Spec.Platform.AWS, n.version()}
	switch i := slices.IndexFunc(p.sets, func(s *set) bool { return s.template == wanted }); {
	case n.inPlace():
		if len(p.sets) == 0 {
			p.sets = []*set{{name: p.name}}
		}
		p.sets[0].template = wanted
	case i < 0:
		p.sets = append(p.sets, &set{name: p.name + "-" + utilrand.String(5), template: wanted})
	default:
		again := p.sets[i]
		p.sets = append(slices.Delete(p.sets, i, i+1), again)
	}
}

// count returns how many of a set's machines a test holds for. Those that are being deleted are still the set's.
func (p *pool) count(s *set, holds func(*instance) bool) (count int) {
	for _, m := range p.machines {
		if (s == nil || m.set == s) && (holds == nil || holds(m)) {
			count++
		}
	}
	return count
}

// scaleSets is one turn of the MachineDeployment controller.
func (p *pool) scaleSets() {
	newest, old := p.newest(), slices.Clone(p.sets[:len(p.sets)-1])
	slices.SortFunc(old, func(a, b *set) int { return cmp.Or(a.created.Compare(b.created), strings.Compare(a.name, b.name)) })
	replace, surge, unavailable := p.accepted.Spec.Management.Replace, 0, 0
	rolling := !p.accepted.inPlace() && replace.Strategy != "OnDelete"
	if rolling {
		surge, _ = intstr.GetScaledValueFromIntOrPercent(&replace.RollingUpdate.MaxSurge, p.replicas, true)
		unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&replace.RollingUpdate.MaxUnavailable, p.replicas, false)
	}
	occupied := 0
	for _, s := range p.sets {
		occupied += max(s.replicas, p.count(s, nil))
	}
	newest.replicas = min(newest.replicas+max(p.replicas+surge-occupied, 0), p.replicas)

	excess := newest.replicas - p.replicas
	if rolling {
		excess = p.count(newest, (*instance).available) - p.replicas + unavailable
	}
	for _, s := range old {
		if !rolling {
			s.replicas = min(s.replicas, p.count(s, nil))
		}
		excess += s.replicas
	}
	for _, s := range old {
		less := min(max(excess, 0), s.replicas)
		s.replicas, excess = s.replicas-less, excess-less
	}
}

// publish writes the pool's MachineDeployment and MachineSets.
func (c *Cluster) publish(ctx context.Context, p *pool) error {
	store := func(last *written, kind, name string, spec object, s *set) error {
		return last.update(spec, func() error {
			if *last != "" {
				return c.patch(ctx, kind, name, object{"spec": spec})
			}
			created, err := c.create(ctx, kind, object{"name": name, "annotations": object{poolKey: c.config.Namespace + "/" + p.name}}, spec)
			if err == nil && s != nil {
				s.uid, s.created = string(created.GetUID()), created.GetCreationTimestamp().Time
			}
			return err
		})
	}
	if !p.accepted.inPlace() {
		if err := store(&p.deployment, "MachineDeployment", p.name, c.groupSpec(p, p.newest(), p.replicas), nil); err != nil {
			return err
		}
	}
	for _, s := range p.sets {
		if err := store(&s.spec, "MachineSet", s.name, c.groupSpec(p, s, s.replicas), s); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) groupSpec(p *pool, s *set, replicas int) object {
	name := fmt.Sprintf("%s-%08x", p.name, crc32.ChecksumIEEE(fmt.Append(nil, s.launchSettings)))
	return object{"replicas": replicas, "template": object{"spec": c.machineSpec(p, s, "AWSMachineTemplate", name)}}
}

func (c *Cluster) machineSpec(p *pool, s *set, kind, name string) object {
	infrastructure := object{"kind": kind, "name": name, "apiGroup": "infrastructure." + machineGroup}
	if c.machineAPI == "v1beta1" {
		infrastructure = object{"kind": kind, "name": name, "apiVersion": "infrastructure." + machineGroup + "/v1beta2"}
	}
	return object{
		"clusterName": c.InfraID(), "version": s.version, "infrastructureRef": infrastructure,
		"bootstrap": object{"dataSecretName": "user-data-" + p.name + "-" + s.version},
	}
}

// fill is one turn of the MachineSet controller.
func (c *Cluster) fill(ctx context.Context, p *pool, s *set) error {
	for p.count(s, nil) < s.replicas {
		if err := c.order(ctx, p, s); err != nil {
			return err
		}
	}
	machines := slices.DeleteFunc(slices.Clone(p.machines), func(m *instance) bool { return m.set != s })
	rand.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	slices.SortStableFunc(machines, func(a, b *instance) int { return cmp.Compare(a.worth(), b.worth()) })
	for _, m := range machines[:len(machines)-s.replicas] {
		if err := c.remove(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// worth is lowest for the machine that a shrink takes first.
func (m *instance) worth() int {
	_, picked := m.annotations[deleteFirst]
	return slices.Index([]bool{m.deleting, picked, !m.available(), true}, true)
}
