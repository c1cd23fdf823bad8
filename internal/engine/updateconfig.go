package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/budget"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/pool"
)

// UpdateConfigName is the namespace and name of the update ConfigMap.
const UpdateConfigName = budget.UpdateConfigNamespace + "/" + budget.UpdateConfigName

// ConfigPlan is the part of a plan for the update ConfigMap.
type ConfigPlan struct {
	// Cluster is the name of the pools' cluster if they all have one, and else of the current context.
	Cluster  string            `json:"cluster"`
	Server   string            `json:"server"`
	Data     map[string]string `json:"data"`
	Create   bool              `json:"create,omitempty"`
	Diff     []pool.Change     `json:"diff,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`

	kube *cluster.Cluster
	// found is the ConfigMap that was compared, whose version guards the write.
	found *corev1.ConfigMap
}

func (c *ConfigPlan) pending() bool { return c != nil && (c.Create || len(c.Diff) > 0) }

func (e *Engine) planUpdateConfig(ctx context.Context, clusters []*ClusterPlan, data map[string]string) (*ConfigPlan, error) {
	c := &ConfigPlan{Data: data, Warnings: configWarnings(data)}
	if len(clusters) == 1 {
		c.Cluster, c.kube = clusters[0].Name, clusters[0].site.Cluster
	} else {
		config, err := e.Kubeconfig("")
		if err != nil {
			return nil, err
		}
		if c.kube, err = cluster.Connect(config); err != nil {
			return nil, err
		}
		c.Cluster = cmp.Or(e.CurrentContext, c.kube.Host)
	}
	c.Server = c.kube.Host
	found, err := c.kube.Client.CoreV1().ConfigMaps(budget.UpdateConfigNamespace).Get(ctx, budget.UpdateConfigName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		c.Create, found = true, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: budget.UpdateConfigName}}
	case err != nil:
		return nil, c.kube.Explain("reading ConfigMap "+UpdateConfigName, err)
	}
	c.found, c.Diff = found, pool.DiffMaps("entry", entries(found.Data), entries(data))
	if len(c.Diff) == 0 && !maps.Equal(found.Data, data) {
		c.Diff = []pool.Change{{Field: "white space", From: "the cluster's", To: "the file's"}}
	}
	return c, nil
}

// entries puts each entry on one line.
func entries(data map[string]string) map[string]string {
	lines := map[string]string{}
	for key, value := range data {
		lines[key] = key + "=" + strings.Join(strings.Fields(value), " ")
	}
	return lines
}

func configWarnings(data map[string]string) []string {
	var warnings []string
	for _, problem := range budget.ParseUpdateConfig(data).Problems {
		warnings = append(warnings, fmt.Sprintf("%s: %s: %s", UpdateConfigName, problem.Key, problem.Message))
	}
	return warnings
}

func (c *ConfigPlan) apply(ctx context.Context) (err error) {
	configMaps, wanted := c.kube.Client.CoreV1().ConfigMaps(budget.UpdateConfigNamespace), c.found.DeepCopy()
	if wanted.Data = c.Data; c.Create {
		_, err = configMaps.Create(ctx, wanted, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	switch {
	case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return fmt.Errorf("ConfigMap %s changed since it was planned; plan again", UpdateConfigName)
	case err != nil:
		return c.kube.Explain("writing ConfigMap "+UpdateConfigName, err)
	}
	return nil
}
