package ionoscloud

import (
	"encoding/json"
	"net/http"
	"strings"

	"sigs.k8s.io/yaml"
)

// handler answers with a body, which a write may lack, or with a refusal.
type handler func(*http.Request) (object, *refusal)

// routes names its wildcards as the OpenAPI file does, which is how a call finds its schemas.
func (c *Cloud) routes() http.Handler {
	const (
		cluster = "/k8s/{k8sClusterId}"
		pool    = cluster + "/nodepools/{nodepoolId}"
		node    = pool + "/nodes/{nodeId}"
	)
	mux := http.NewServeMux()
	for route, handle := range map[string]handler{
		"GET /datacenters": c.listDatacenters, "GET /datacenters/{datacenterId}/lans": c.listLANs, "GET /ipblocks": c.listBlocks,
		"GET /ipblocks/{ipblockId}": c.showBlock,
		"GET /k8s":                  c.listClusters, "GET " + cluster: c.inCluster(showCluster),
		"GET " + cluster + "/nodepools": c.inCluster(listPools), "POST " + cluster + "/nodepools": c.inCluster(createPool),
		"GET " + pool: c.inPool(showPool), "PUT " + pool: c.inPool(updatePool), "DELETE " + pool: c.inPool(deletePool),
		"GET " + pool + "/nodes": c.inPool(listNodes), "DELETE " + node: c.inPool(deleteNode), "POST " + node + "/replace": c.inPool(replaceNode),
	} {
		mux.Handle(strings.Replace(route, " ", " "+apiRoot, 1), handle)
	}
	mux.HandleFunc("GET "+apiRoot+cluster+"/kubeconfig", c.serveKubeconfig)
	return mux
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusAccepted
	if r.Method == http.MethodGet {
		status = http.StatusOK
	}
	switch body, refused := h(r); {
	case refused != nil:
		refused.write(w)
	case body == nil:
		w.WriteHeader(status)
	default:
		writeJSON(w, status, body)
	}
}

func (c *Cloud) clusterOf(r *http.Request) *Cluster {
	return first(c.clusters, func(cluster *Cluster) bool { return cluster.ID == r.PathValue("k8sClusterId") })
}

func (c *Cloud) inCluster(handle func(*Cluster, *http.Request) (object, *refusal)) handler {
	return func(r *http.Request) (object, *refusal) {
		if cluster := c.clusterOf(r); cluster != nil {
			return handle(cluster, r)
		}
		return nil, notFound()
	}
}

func (c *Cloud) inPool(handle func(*pool, *http.Request) (object, *refusal)) handler {
	return c.inCluster(func(cluster *Cluster, r *http.Request) (object, *refusal) {
		if p := cluster.poolByID(r.PathValue("nodepoolId")); p != nil {
			return handle(p, r)
		}
		return nil, notFound()
	})
}

func (c *Cloud) listDatacenters(r *http.Request) (object, *refusal) {
	return page(r, 1000, rendered(c.datacenters, (*Datacenter).render)), nil
}

func (c *Cloud) listLANs(r *http.Request) (object, *refusal) {
	if d := c.datacenter(r.PathValue("datacenterId")); d != nil {
		return page(r, 1000, d.renderLANs()), nil
	}
	return nil, notFound()
}

func (c *Cloud) listBlocks(r *http.Request) (object, *refusal) {
	return page(r, 100, rendered(c.blocks, c.renderBlock)), nil
}

func (c *Cloud) showBlock(r *http.Request) (object, *refusal) {
	if b := first(c.blocks, func(b *IPBlock) bool { return b.ID == r.PathValue("ipblockId") }); b != nil {
		return c.renderBlock(b), nil
	}
	return nil, notFound()
}

func (c *Cloud) listClusters(r *http.Request) (object, *refusal) {
	return collection(r, rendered(c.clusters, (*Cluster).render)), nil
}

func showCluster(c *Cluster, _ *http.Request) (object, *refusal) { return c.render(), nil }
func showPool(p *pool, _ *http.Request) (object, *refusal)       { return p.render(), nil }
func deletePool(p *pool, _ *http.Request) (object, *refusal)     { return nil, p.destroy() }

func listPools(c *Cluster, r *http.Request) (object, *refusal) {
	return collection(r, rendered(c.pools, (*pool).render)), nil
}

func listNodes(p *pool, r *http.Request) (object, *refusal) {
	return collection(r, rendered(p.nodes, (*node).render)), nil
}

func createPool(c *Cluster, r *http.Request) (object, *refusal) {
	sent, refused := readFields(r)
	if refused != nil {
		return nil, refused
	}
	p, refused := c.create(sent)
	if refused != nil {
		return nil, refused
	}
	return p.render(), nil
}

func updatePool(p *pool, r *http.Request) (object, *refusal) {
	sent, refused := readFields(r)
	if refused == nil {
		refused = p.update(sent)
	}
	return p.render(), refused
}

func deleteNode(p *pool, r *http.Request) (object, *refusal)  { return withNode(p, r, p.deleteNode) }
func replaceNode(p *pool, r *http.Request) (object, *refusal) { return withNode(p, r, p.replaceNode) }

func withNode(p *pool, r *http.Request, act func(*node) *refusal) (object, *refusal) {
	if n := p.nodeByID(r.PathValue("nodeId")); n != nil {
		return nil, act(n)
	}
	return nil, notFound()
}

func readFields(r *http.Request) (fields, *refusal) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return nil, refuse(http.StatusUnsupportedMediaType, "The content type is not supported.")
	}
	var body struct{ Properties fields }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Properties == nil {
		return nil, refuse(http.StatusBadRequest, "The body is no JSON object with properties.")
	}
	return body.Properties, nil
}

// serveKubeconfig sends the file itself, and not a string that holds it.
func (c *Cloud) serveKubeconfig(w http.ResponseWriter, r *http.Request) {
	cluster := c.clusterOf(r)
	if cluster == nil {
		notFound().write(w)
		return
	}
	file, kind := cluster.kubeconfig, "application/yaml"
	if converted, err := yaml.YAMLToJSON(file); err == nil && r.Header.Get("Accept") == "application/json" {
		file, kind = converted, "application/json"
	}
	w.Header().Set("Content-Type", kind)
	_, _ = w.Write(file) // it goes to a buffer
}
