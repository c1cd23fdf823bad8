package crossplane

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"poolwright.dev/poolwright/sandbox/ionoscloud"
)

// body is a request's, or a part of one.
type body = map[string]any

var errNotFound = errors.New("404 Not Found")

// livePool is a pool as the Cloud API has it.
type livePool struct {
	ID         string
	Metadata   struct{ State string }
	Properties ionoscloud.Properties
}

func (p *livePool) busy() bool {
	return slices.Contains([]string{"UPDATING", "BUSY", "DEPLOYING"}, p.Metadata.State)
}

func (c *Controller) call(ctx context.Context, method, path string, sent body, reply any) error {
	var payload []byte
	if sent != nil {
		payload, _ = json.Marshal(sent) // it holds only plain values
	}
	request, err := http.NewRequestWithContext(ctx, method, c.Cloud.Endpoint()+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header = http.Header{"User-Agent": {ionoscloud.CrossplaneAgent}, "Content-Type": {"application/json"}}
	request.SetBasicAuth(ionoscloud.Username, c.Cloud.Password())
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(text))
	case reply == nil:
		return nil
	}
	return json.Unmarshal(text, reply)
}

func (r *round) clusterPath() string { return "/k8s/" + r.n.Spec.ForProvider.ClusterConfig.ClusterID }
func (r *round) poolsPath() string   { return r.clusterPath() + "/nodepools" }

// find goes by the external name alone, and returns nil for a pool that is to be created.
func (r *round) find(ctx context.Context) (*livePool, error) {
	id, live := r.n.Annotations[ExternalName], &livePool{}
	if id == "" {
		return nil, nil
	}
	err := r.call(ctx, http.MethodGet, r.poolsPath()+"/"+id, nil, live)
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return live, err
}

func (r *round) checkCluster(ctx context.Context) error {
	var cluster struct{ Metadata struct{ State string } }
	if err := r.call(ctx, http.MethodGet, r.clusterPath(), nil, &cluster); err != nil || cluster.Metadata.State == "ACTIVE" {
		return err
	}
	return fmt.Errorf("the cluster is %s, not ACTIVE", cluster.Metadata.State)
}

func (r *round) addressesOf(ctx context.Context, blockID string, indexes []int) ([]string, error) {
	var block struct{ Properties struct{ IPs []string } }
	if err := r.call(ctx, http.MethodGet, "/ipblocks/"+blockID, nil, &block); err != nil || len(indexes) == 0 {
		return block.Properties.IPs, err
	}
	var picked []string
	for _, index := range indexes {
		if index < 0 || index >= len(block.Properties.IPs) {
			return nil, fmt.Errorf("index %d is out of range", index)
		}
		picked = append(picked, block.Properties.IPs[index])
	}
	return picked, nil
}
