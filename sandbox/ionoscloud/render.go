package ionoscloud

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// object is a reply's body, or a part of one.
type object = map[string]any

func rendered[T any](items []*T, render func(*T) object) []object {
	objects := make([]object, len(items))
	for i, item := range items {
		objects[i] = render(item)
	}
	return objects
}

// collection lists only ids unless a depth is asked for.
func collection(r *http.Request, items []object) object {
	if depth, _ := strconv.Atoi(r.URL.Query().Get("depth")); depth < 1 {
		for _, item := range items {
			delete(item, "metadata")
			delete(item, "properties")
		}
	}
	return object{"id": "items", "type": "collection", "href": "http://" + r.Host + r.URL.Path, "items": items}
}

// page gives no more than the default limit, whatever is asked for.
func page(r *http.Request, limit int, items []object) object {
	query := r.URL.Query()
	if asked, err := strconv.Atoi(query.Get("limit")); err == nil && asked > 0 {
		limit = min(limit, asked)
	}
	offset, _ := strconv.Atoi(query.Get("offset"))
	offset = min(max(offset, 0), len(items))
	end := min(offset+limit, len(items))
	reply, links := collection(r, items[offset:end]), object{"self": "http://" + r.Host + r.URL.RequestURI()}
	if end < len(items) {
		query.Set("offset", strconv.Itoa(end))
		links["next"] = "http://" + r.Host + r.URL.Path + "?" + query.Encode()
	}
	reply["offset"], reply["limit"], reply["_links"] = offset, limit, links
	return reply
}

func available(kind, id string, properties object) object {
	return object{"id": id, "type": kind, "metadata": object{"state": "AVAILABLE"}, "properties": properties}
}

func (d *Datacenter) render() object {
	var families []object
	for _, family := range []string{DefaultCPUFamily, OtherCPUFamily} {
		families = append(families, object{"cpuFamily": family, "maxCores": MaxCores, "maxRam": MaxRAM})
	}
	return available("datacenter", d.ID, object{"name": d.Name, "location": d.Location, "cpuArchitecture": families})
}

func (d *Datacenter) renderLANs() []object {
	lans := make([]object, len(d.lans))
	for i, lan := range d.lans {
		lans[i] = available("lan", strconv.Itoa(i+1), object{"name": lan.name, "public": lan.public})
	}
	return lans
}

func (c *Cloud) renderBlock(b *IPBlock) object {
	consumers := []object{}
	for _, ip := range b.IPs {
		if server := b.servers[ip]; server != "" {
			consumers = append(consumers, object{"ip": ip, "serverName": server})
		}
		if p := c.holderOf(ip); p != nil {
			consumers = append(consumers, object{"ip": ip, "k8sNodePoolUuid": p.id, "k8sClusterUuid": p.cluster.ID})
		}
	}
	return available("ipblock", b.ID, object{"name": b.Name, "location": b.Location, "size": len(b.IPs), "ips": b.IPs, "ipConsumers": consumers})
}

func (c *Cluster) render() object {
	return object{"id": c.ID, "type": "k8s", "metadata": object{"state": c.state}, "properties": object{
		"name": c.Name, "k8sVersion": NewVersion, "viableNodePoolVersions": viableVersions(), "public": true,
	}}
}

func (p *pool) render() object {
	properties := fieldsOf(p.Properties)
	properties["availableUpgradeVersions"], _ = json.Marshal(versionsAbove(p.K8sVersion)) // they are strings
	return object{"id": p.id, "type": "nodepool", "properties": properties, "metadata": object{
		"state": p.state, "etag": strconv.FormatInt(p.modified.UnixNano(), 16), "createdDate": date(p.created), "lastModifiedDate": date(p.modified),
	}}
}

func (n *node) render() object {
	created := date(n.created)
	if n.pool.cluster.cloud.config.ZonelessDates {
		created = strings.TrimSuffix(created, "Z")
	}
	reply := object{"type": "node", "metadata": object{"state": n.state, "createdDate": created}, "properties": object{
		"name": n.name, "publicIP": n.publicIP, "privateIP": n.privateIP, "k8sVersion": n.version,
	}}
	if n.known {
		reply["id"] = n.id
	}
	return reply
}

func date(t time.Time) string { return t.UTC().Format(time.RFC3339) }
