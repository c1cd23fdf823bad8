package ibmcloud

import (
	"net/http"
	"slices"
)

func routesV2() map[string]func(request) reply {
	getCluster := read(func(_ request, c *Cluster) reply { return ok(clusterV2(c)) })
	getOnePool := getPool(poolV2, func(r request) string { return r.query("workerpool") })
	return map[string]func(request) reply{
		"GET /v2/getCluster":         getCluster,
		"GET /v2/vpc/getCluster":     getCluster,
		"GET /v2/classic/getCluster": getCluster,
		"GET /v2/vpc/getVPCs":        listVPCs,
		"GET /v2/vpc/getSubnets":     listSubnets,
		"GET /v2/getFlavors":         listFlavorsV2,

		"GET /v2/getWorkerPool":             getOnePool,
		"GET /v2/vpc/getWorkerPool":         getOnePool,
		"GET /v2/getWorkerPools":            listPools(poolV2),
		"GET /v2/vpc/getWorkerPools":        listPools(poolV2),
		"POST /v2/vpc/createWorkerPool":     createVPCPool,
		"POST /v2/vpc/createWorkerPoolZone": addVPCZone,
		"POST /v2/removeWorkerPoolZone":     removeZone,
		"POST /v2/resizeWorkerPool":         resizePool,
		"POST /v2/rebalanceWorkerPool":      rebalancePool,
		"POST /v2/removeWorkerPool":         removePool,
		"POST /v2/setWorkerPoolLabels":      setLabels,
		"POST /v2/setWorkerPoolTaints":      setTaints,

		"GET /v2/getWorker":          getWorker(workerV2, func(r request) string { return r.query("worker") }),
		"GET /v2/getWorkers":         listWorkers(workerV2, false),
		"GET /v2/vpc/getWorkers":     listWorkers(workerV2, true),
		"GET /v2/classic/getWorkers": listWorkers(workerV2, true),
		"POST /v2/replaceWorker":     replaceWorker,
		"POST /v2/vpc/replaceWorker": replaceWorker,
		"POST /v2/removeWorker":      removeWorker,
	}
}

func listVPCs(r request) reply {
	if r.query("provider") != string(VPC) {
		return badRequest("The provider must be '%s'.", VPC).reply()
	}
	vpcs := []object{}
	for _, c := range r.cloud.clusters {
		if c.spec.Provider == VPC {
			vpcs = append(vpcs, object{
				"id": c.vpcID(), "name": c.spec.Name + "-vpc", "provider": VPC, "resourceGroup": c.spec.ResourceGroup, "zones": VPC.zones(),
			})
		}
	}
	return ok(vpcs)
}

func listSubnets(r request) reply {
	if refused := checkZone(Provider(r.query("provider")), r.query("zone")); refused != nil {
		return refused.reply()
	}
	c, found := find(r.cloud.clusters, func(c *Cluster) bool { return c.spec.Provider == VPC && c.vpcID() == r.query("vpc") })
	if !found {
		return unknownVPC(r.query("vpc")).reply()
	}
	subnets := []object{}
	for _, n := range c.networks {
		if n.zone == r.query("zone") {
			subnets = append(subnets, object{
				"id": n.id, "name": n.name, "zone": n.zone, "vpcID": c.vpcID(), "vpcName": c.spec.Name + "-vpc",
				"ipv4CIDRBlock": subnetCIDR, "availableIPv4AddressCount": 1 << 20, "publicGatewayID": "",
			})
		}
	}
	return ok(subnets)
}

func unknownVPC(id string) *refusal { return badRequest("The VPC '%s' could not be found.", id) }

func listFlavorsV2(r request) reply {
	provider := Provider(r.query("provider"))
	return listFlavors(provider, r.query("zone"), func(f flavor) object {
		return object{"id": f.name, "name": f.name, "provider": provider, "deprecated": false, "architecture": "amd64"}
	})
}

func createVPCPool(r request) reply {
	var body struct {
		Cluster, Name, Flavor, VPCID                         string
		OperatingSystem, Entitlement, SecondaryStorageOption string
		WorkerCount                                          int
		Labels                                               map[string]string
		SecurityGroupIDs                                     []string
		Zones                                                []struct{ ID, SubnetID string }
	}
	if refused := r.decode(&body, "cluster", "name", "flavor", "vpcID", "workerCount"); refused != nil {
		return refused.reply()
	}
	c, refused := r.cluster(body.Cluster)
	if refused != nil {
		return refused.reply()
	}
	if body.VPCID != c.vpcID() {
		return unknownVPC(body.VPCID).reply()
	}
	draft := Pool{
		Name: body.Name, Flavor: body.Flavor, SizePerZone: body.WorkerCount, Labels: body.Labels, OperatingSystem: body.OperatingSystem,
		Entitlement: body.Entitlement, SecondaryStorage: body.SecondaryStorageOption, SecurityGroups: slices.Clone(body.SecurityGroupIDs),
	}
	for _, z := range body.Zones {
		draft.Zones = append(draft.Zones, Zone{Name: z.ID, Subnet: z.SubnetID})
	}
	p, refused := c.createPool(draft)
	if refused != nil {
		return refused.reply()
	}
	return reply{status: http.StatusCreated, body: object{"workerPoolID": p.ID}}
}

func addVPCZone(r request) reply {
	var body struct{ Cluster, ID, SubnetID, WorkerPoolID string }
	if refused := r.decode(&body, "cluster", "id", "subnetID", "workerPoolID"); refused != nil {
		return refused.reply()
	}
	return outcome(http.StatusCreated, r.changePool(body.Cluster, body.WorkerPoolID, func(c *Cluster, p *Pool) *refusal {
		return c.addZone(p, Zone{Name: body.ID, Subnet: body.SubnetID})
	}))
}

// poolRef is how most v2 writes name their pool.
type poolRef struct{ Cluster, Workerpool string }

// writePool decodes body, which embeds ref and also needs the named fields, and runs the write.
func (r request) writePool(body any, ref *poolRef, change func(*Cluster, *Pool) *refusal, required ...string) reply {
	if refused := r.decode(body, append(required, "cluster", "workerpool")...); refused != nil {
		return refused.reply()
	}
	return outcome(http.StatusAccepted, r.changePool(ref.Cluster, ref.Workerpool, change))
}

func removeZone(r request) reply {
	var body struct {
		poolRef
		Zone string
	}
	return r.writePool(&body, &body.poolRef, func(c *Cluster, p *Pool) *refusal { return c.removeZone(p, body.Zone) }, "zone")
}

func resizePool(r request) reply {
	var body struct {
		poolRef
		Size int
	}
	return r.writePool(&body, &body.poolRef, func(c *Cluster, p *Pool) *refusal { return c.resize(p, body.Size) }, "size")
}

func rebalancePool(r request) reply {
	var body poolRef
	return r.writePool(&body, &body, func(c *Cluster, p *Pool) *refusal { return c.resize(p, p.SizePerZone) })
}

func removePool(r request) reply {
	var body poolRef
	return r.writePool(&body, &body, (*Cluster).removePool)
}

func setLabels(r request) reply {
	var body struct {
		poolRef
		Labels map[string]string
	}
	return r.writePool(&body, &body.poolRef, func(c *Cluster, p *Pool) *refusal { return c.setLabels(p, body.Labels) }, "labels")
}

func setTaints(r request) reply {
	var body struct {
		poolRef
		Taints map[string]string
	}
	return r.writePool(&body, &body.poolRef, func(c *Cluster, p *Pool) *refusal { return c.setTaints(p, body.Taints) }, "taints")
}

func replaceWorker(r request) reply {
	var body struct {
		Cluster, WorkerID string
		Update            bool
	}
	if refused := r.decode(&body, "cluster", "workerID"); refused != nil {
		return refused.reply()
	}
	return outcome(http.StatusNoContent, r.changeWorker(body.Cluster, body.WorkerID, func(c *Cluster, w *worker) *refusal {
		return c.replace(w, body.Update)
	}))
}

func removeWorker(r request) reply {
	var body struct{ Cluster, WorkerID string }
	if refused := r.decode(&body, "cluster", "workerID"); refused != nil {
		return refused.reply()
	}
	return outcome(http.StatusNoContent, r.changeWorker(body.Cluster, body.WorkerID, (*Cluster).removeWorker))
}
