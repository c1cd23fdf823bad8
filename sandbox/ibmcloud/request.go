package ibmcloud

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// request is an authenticated call to the Kubernetes Service.
type request struct {
	*http.Request
	cloud *Cloud
}

// reply is a call's outcome: a refusal, or else a status and perhaps a body.
type reply struct {
	status  int
	body    any
	refused *refusal
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

// outcome is the empty reply of a write.
func outcome(status int, refused *refusal) reply { return reply{status: status, refused: refused} }

func (r *refusal) reply() reply { return reply{refused: r} }

func (c *Cloud) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+tokenPath, c.issueToken)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, unpublished(http.StatusNotFound, "There is no route %s %s.", r.Method, r.URL.Path))
	})
	for _, routes := range []map[string]func(request) reply{routesV1(), routesV2()} {
		for route, handle := range routes {
			mux.Handle(strings.Replace(route, " ", " "+serviceRoot, 1), c.serve(handle))
		}
	}
	return mux
}

func (c *Cloud) serve(handle func(request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result := c.authenticate(r).reply()
		if result.refused == nil {
			result = handle(request{r, c})
		}
		switch {
		case result.refused != nil:
			refuse(w, result.refused)
		case result.body != nil:
			respond(w, result.status, result.body)
		default:
			w.WriteHeader(result.status)
		}
	}
}

// decode reads a body that has the required fields, and none that the target lacks.
func (r request) decode(target any, required ...string) *refusal {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return unpublished(http.StatusUnsupportedMediaType, "The request body must be application/json.")
	}
	body, _ := io.ReadAll(r.Body) // the gate has it in memory
	var fields object
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	for _, err := range []error{json.Unmarshal(body, &fields), decoder.Decode(target)} {
		if err != nil {
			return badRequest("The request body is not valid: %v.", err)
		}
	}
	for _, name := range required {
		if fields[name] == nil {
			return badRequest("The request body lacks the field '%s'.", name)
		}
	}
	return nil
}

func (r request) query(name string) string { return r.URL.Query().Get(name) }

// cluster finds a cluster, and refuses one whose provider is not the route's.
func (r request) cluster(nameOrID string) (*Cluster, *refusal) {
	c, refused := r.cloud.cluster(nameOrID, r.Header.Get("X-Auth-Resource-Group"))
	if refused != nil {
		return nil, refused
	}
	other := map[Provider]string{VPC: "/v2/classic/", Classic: "/v2/vpc/"}[c.spec.Provider]
	if strings.Contains(r.URL.Path, other) {
		return nil, wrongProvider(c)
	}
	return c, nil
}

func wrongProvider(c *Cluster) *refusal {
	return badRequest("The operation is not supported for a cluster of provider '%s'.", c.spec.Provider)
}

// changePool runs a write on a pool that has not been removed.
func (r request) changePool(cluster, pool string, change func(*Cluster, *Pool) *refusal) *refusal {
	c, refused := r.cluster(cluster)
	if refused != nil {
		return refused
	}
	p, refused := c.activePool(pool)
	if refused != nil {
		return refused
	}
	return change(c, p)
}

// changeWorker runs a write on a worker.
func (r request) changeWorker(cluster, id string, change func(*Cluster, *worker) *refusal) *refusal {
	c, refused := r.cluster(cluster)
	if refused != nil {
		return refused
	}
	w, refused := c.worker(id)
	if refused != nil {
		return refused
	}
	return change(c, w)
}

// read makes a handler of a read on the cluster that the path or the query names.
func read(handle func(request, *Cluster) reply) func(request) reply {
	return func(r request) reply {
		nameOrID := r.PathValue("cluster")
		if nameOrID == "" {
			nameOrID = r.query("cluster")
		}
		c, refused := r.cluster(nameOrID)
		if refused != nil {
			return refused.reply()
		}
		return handle(r, c)
	}
}

func listPools(render func(*Cluster, *Pool) object) func(request) reply {
	return read(func(_ request, c *Cluster) reply {
		pools := []object{}
		for _, p := range c.pools {
			pools = append(pools, render(c, p))
		}
		return ok(pools)
	})
}

func getPool(render func(*Cluster, *Pool) object, name func(request) string) func(request) reply {
	return read(func(r request, c *Cluster) reply {
		p, refused := c.pool(name(r))
		if refused != nil {
			return refused.reply()
		}
		return ok(render(c, p))
	})
}

func getWorker(render func(*worker) object, id func(request) string) func(request) reply {
	return read(func(r request, c *Cluster) reply {
		w, refused := c.worker(id(r))
		if refused != nil {
			return refused.reply()
		}
		return ok(render(w))
	})
}

// listWorkers heeds the query's pool only if byPool is set, since one route has no such parameter.
func listWorkers(render func(*worker) object, byPool bool) func(request) reply {
	return read(func(r request, c *Cluster) reply {
		var only *Pool
		if name := r.query("pool"); byPool && name != "" {
			var refused *refusal
			if only, refused = c.pool(name); refused != nil {
				return refused.reply()
			}
		}
		workers := []object{}
		for _, w := range c.workers {
			if w.listed && (only == nil || w.pool == only) && (w.state != stateDeleted || r.query("showDeleted") == "true") {
				workers = append(workers, render(w))
			}
		}
		return ok(workers)
	})
}
