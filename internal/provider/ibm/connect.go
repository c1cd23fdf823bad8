package ibm

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Connect implements pool.Cluster.
func (c *cluster) Connect(ctx context.Context) (*rest.Config, error) {
	remedy := fmt.Sprintf("pick its context with --context or spec.context, or run: ibmcloud ks cluster config --cluster %s", c.ID)
	config, err := c.kubeconfig()
	if err != nil {
		return nil, err
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	other, err := identify(ctx, kube)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the API server at %s cannot be read: %w; for cluster %s, %s", config.Host, err, c.Name, remedy)
	case other.ID != c.ID:
		return nil, fmt.Errorf("the kubeconfig points at %s (%s), not at cluster %s; %s", other, config.Host, c.Name, remedy)
	}
	c.kube = kube
	return config, nil
}

// identity is what a cluster says of itself.
type identity struct {
	ID   string `json:"cluster_id"`
	Name string `json:"name"`
}

func (i identity) String() string {
	switch {
	case i.ID == "":
		return "a cluster outside IBM Cloud"
	case i.Name == "":
		return "cluster " + i.ID
	}
	return "cluster " + i.Name
}

// identify asks the ConfigMap that IBM puts in every cluster, or else a Node's provider id.
func identify(ctx context.Context, kube kubernetes.Interface) (identity, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var found identity
	info, err := kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "cluster-info", metav1.GetOptions{})
	switch {
	case err == nil && json.Unmarshal([]byte(info.Data["cluster-config.json"]), &found) == nil && found.ID != "":
		return found, nil
	case err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return found, err
	}
	nodes, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 20})
	if err != nil {
		return found, err
	}
	for _, node := range nodes.Items {
		// ibm://ACCOUNT///CLUSTER/WORKER
		if parts := strings.Split(node.Spec.ProviderID, "/"); parts[0] == "ibm:" && len(parts) > 3 {
			return identity{ID: parts[len(parts)-2]}, nil
		}
	}
	return identity{}, nil
}
