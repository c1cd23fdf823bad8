package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/operators"
)

// Draw returns a cluster of three or four nodes, with one or two operators and two to four plain
// workloads. Every sixth seed has a part that no drain gets past unharmed. A seed always gives the same.
func Draw(seed uint64) Cluster {
	random := rand.New(rand.NewPCG(seed, 0))
	d := dice{random, NodeNames(3 + random.IntN(2))}
	c := Cluster{Nodes: len(d.nodes), MaxUnavailable: 1, Reboot: machine.Reboot{
		Delay: d.time(0, 800), Silent: d.time(100, 300), NotReady: d.time(200, 400),
	}}
	if c.Nodes > 3 {
		c.MaxUnavailable += d.IntN(2)
	}
	longhorn, postgres, kubeVirt := d.longhorn(), d.postgres(), d.kubeVirt()
	standIns := pick(d, 1+d.IntN(2), []operators.Operator{longhorn, postgres, kubeVirt, d.rook()})
	c.Parts = pick(d, 2+d.IntN(3), []Part{
		Web(d.node(), d.node(), d.node()),
		Sidecars(d.node(), d.node()),
		SingleReplica(d.node()),
		Quorum(d.distinct(3)...),
		Tolerating(d.distinct(2 + d.IntN(2))...),
		LocalVolumes(d.distinct(2)...),
		Job(d.node(), d.time(2000, 8000), pick(d, 1, []int32{0, 0, 6})[0]),
	})
	if c.Obstructed = seed%6 == 3; c.Obstructed {
		longhorn.Volumes = []operators.Volume{{Name: "only-copy", User: d.node(), Replicas: d.distinct(1)}}
		postgres.Nodes = d.distinct(1)
		kubeVirt.VMs = []operators.VM{{Name: "immovable", Node: d.node(), Unmigratable: true}}
		obstacles := []Part{
			ClosedBudget(d.node(), d.node()), Operator(longhorn), EmptyDirData(d.node()), Operator(kubeVirt), BarePod(d.node()), Operator(postgres),
		}
		obstacle := obstacles[seed/6%uint64(len(obstacles))]
		if c.Parts = append(c.Parts, obstacle); obstacle.operator != nil {
			return c
		}
	}
	for _, operator := range standIns {
		c.Parts = append(c.Parts, Operator(operator))
	}
	return c
}

type dice struct {
	*rand.Rand
	nodes []string
}

func pick[T any](d dice, count int, from []T) []T {
	from = slices.Clone(from)
	d.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:count]
}

func (d dice) node() string { return d.nodes[d.IntN(len(d.nodes))] }

func (d dice) distinct(count int) []string { return pick(d, count, d.nodes) }

func (d dice) time(fromMillis, toMillis int) time.Duration {
	return time.Duration(fromMillis+d.IntN(toMillis-fromMillis+1)) * time.Millisecond
}

func (d dice) longhorn() operators.Longhorn {
	l := operators.Longhorn{Nodes: d.nodes, Rebuild: d.time(500, 2500)}
	for i := range 1 + d.IntN(2) {
		l.Volumes = append(l.Volumes, operators.Volume{Name: fmt.Sprint("volume-", i+1), User: d.node(), Replicas: d.distinct(2 + d.IntN(2))})
	}
	return l
}

func (d dice) postgres() operators.CloudNativePG {
	p := operators.CloudNativePG{Nodes: d.distinct(2), Switchover: d.time(200, 1500), ReleaseScratch: true}
	if d.IntN(2) == 0 {
		p.Nodes = append(p.Nodes, d.node()) // perhaps beside the primary
	}
	return p
}

func (d dice) kubeVirt() operators.KubeVirt {
	k := operators.KubeVirt{Budgets: d.IntN(2) == 0, Migration: d.time(200, 1500)}
	for i := range 1 + d.IntN(2) {
		k.VMs = append(k.VMs, operators.VM{Name: fmt.Sprint("vm-", i+1), Node: d.node()})
	}
	return k
}

func (d dice) rook() operators.Rook {
	r := operators.Rook{Hosts: d.distinct(3), Recovery: d.time(800, 2500), Overlap: d.time(0, 600)}
	if d.IntN(2) == 0 {
		r.Hosts = append(r.Hosts, r.Hosts[0])
	}
	return r
}
