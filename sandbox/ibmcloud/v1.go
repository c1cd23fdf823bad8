package ibmcloud

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func routesV1() map[string]func(request) reply {
	const pools, workers = "/v1/clusters/{cluster}/workerpools", "/v1/clusters/{cluster}/workers"
	return map[string]func(request) reply{
		"GET /v1/datacenters/{zone}/machine-types": listMachineTypes,
		"GET /v1/datacenters/{zone}/vlans":         listVLANs,

		"GET " + pools:                             listPools(poolV1),
		"POST " + pools:                            createClassicPool,
		"GET " + pools + "/{pool}":                 getPool(poolV1, func(r request) string { return r.PathValue("pool") }),
		"PATCH " + pools + "/{pool}":               patchPool,
		"DELETE " + pools + "/{pool}":              deletePool,
		"POST " + pools + "/{pool}/zones":          addClassicZone,
		"DELETE " + pools + "/{pool}/zones/{zone}": deleteZone,

		"GET " + workers:               listWorkers(workerV1, true),
		"GET " + workers + "/{worker}": getWorker(workerV1, func(r request) string { return r.PathValue("worker") }),
		"PUT " + workers + "/{worker}": updateWorker,
	}
}

func checkZone(provider Provider, zone string) *refusal {
	if provider != VPC && provider != Classic || !slices.Contains(provider.zones(), zone) {
		return badRequest("The zone '%s' of provider '%s' could not be found.", zone, provider)
	}
	return nil
}

func listFlavors(provider Provider, zone string, render func(flavor) object) reply {
	if refused := checkZone(provider, zone); refused != nil {
		return refused.reply()
	}
	var flavors []object
	for _, f := range provider.flavors() {
		if f.offeredIn(zone) {
			flavors = append(flavors, render(f))
		}
	}
	return ok(flavors)
}

func listMachineTypes(r request) reply {
	return listFlavors(Classic, r.PathValue("zone"), func(f flavor) object {
		serverType := "virtual"
		if f.bareMetal {
			serverType = "physical"
		}
		return object{
			"name": f.name, "cores": strconv.Itoa(f.cores), "memory": fmt.Sprintf("%dGB", f.memoryGB), "gpus": strconv.Itoa(f.gpus),
			"serverType": serverType, "deprecated": false, "ocp_unsupported": f.cores < 4,
		}
	})
}

func listVLANs(r request) reply {
	zone := r.PathValue("zone")
	if refused := checkZone(Classic, zone); refused != nil {
		return refused.reply()
	}
	vlans, seen := []object{}, map[string]bool{}
	for _, c := range r.cloud.clusters {
		for _, n := range c.networks {
			if n.zone == zone && !seen[n.id] {
				seen[n.id] = true
				vlans = append(vlans, object{"id": n.id, "type": n.kind, "properties": object{"name": "", "vlan_type": "standard", "location": zone}})
			}
		}
	}
	return ok(vlans)
}

type classicZone struct {
	ID, PrivateVLAN, PublicVLAN string
}

func (z classicZone) zone() Zone {
	return Zone{Name: z.ID, PrivateVLAN: z.PrivateVLAN, PublicVLAN: z.PublicVLAN}
}

func createClassicPool(r request) reply {
	var body struct {
		Name, MachineType, Isolation, Entitlement, OperatingSystem string
		SizePerZone                                                int
		DiskEncryption                                             bool
		Labels                                                     map[string]string
		Zones                                                      []classicZone
	}
	if refused := r.decode(&body, "name", "machineType", "sizePerZone"); refused != nil {
		return refused.reply()
	}
	c, refused := r.cluster(r.PathValue("cluster"))
	if refused != nil {
		return refused.reply()
	}
	if c.spec.Provider != Classic {
		return wrongProvider(c).reply()
	}
	draft := Pool{
		Name: body.Name, Flavor: strings.TrimSuffix(body.MachineType, encryptedSuffix), SizePerZone: body.SizePerZone, Labels: body.Labels,
		Isolation: body.Isolation, Entitlement: body.Entitlement, OperatingSystem: body.OperatingSystem,
	}
	if body.DiskEncryption {
		draft.Flavor += encryptedSuffix
	}
	for _, z := range body.Zones {
		draft.Zones = append(draft.Zones, z.zone())
	}
	p, refused := c.createPool(draft)
	if refused != nil {
		return refused.reply()
	}
	return reply{status: http.StatusCreated, body: poolV1(c, p)}
}

func (r request) changePathPool(change func(*Cluster, *Pool) *refusal) *refusal {
	return r.changePool(r.PathValue("cluster"), r.PathValue("pool"), change)
}

func patchPool(r request) reply {
	var body struct {
		State, ReasonForResize string
		SizePerZone            *int
		Labels                 map[string]string
	}
	if refused := r.decode(&body, "state"); refused != nil {
		return refused.reply()
	}
	return outcome(http.StatusAccepted, r.changePathPool(func(c *Cluster, p *Pool) *refusal {
		switch {
		case body.State == "resizing" && body.SizePerZone != nil:
			return c.resize(p, *body.SizePerZone)
		case body.State == "labels" && body.Labels != nil:
			return c.setLabels(p, body.Labels)
		default:
			return badRequest("Send the state 'resizing' with sizePerZone, or 'labels' with labels.")
		}
	}))
}

func deletePool(r request) reply {
	return outcome(http.StatusNoContent, r.changePathPool((*Cluster).removePool))
}

func addClassicZone(r request) reply {
	var body classicZone
	if refused := r.decode(&body, "id"); refused != nil {
		return refused.reply()
	}
	return outcome(http.StatusCreated, r.changePathPool(func(c *Cluster, p *Pool) *refusal {
		if c.spec.Provider != Classic {
			return wrongProvider(c)
		}
		return c.addZone(p, body.zone())
	}))
}

func deleteZone(r request) reply {
	return outcome(http.StatusNoContent, r.changePathPool(func(c *Cluster, p *Pool) *refusal {
		return c.removeZone(p, r.PathValue("zone"))
	}))
}

func updateWorker(r request) reply {
	var body struct{ Action string }
	if refused := r.decode(&body, "action"); refused != nil {
		return refused.reply()
	}
	if body.Action != "update" && body.Action != "reload" {
		return badRequest("The action '%s' is not supported.", body.Action).reply()
	}
	return outcome(http.StatusNoContent, r.changeWorker(r.PathValue("cluster"), r.PathValue("worker"), func(c *Cluster, w *worker) *refusal {
		return c.reload(w, body.Action == "update")
	}))
}
