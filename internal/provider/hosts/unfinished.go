package hosts

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
)

// unfinishedRecord is a ConfigMap in kube-system. It lists the hosts of an installer file whose playbook
// has begun and not succeeded, as such a file has no new groups, and a Node appears long before the end.
const unfinishedRecord = "poolwright-unfinished-hosts"

func (c *Cluster) unfinished(ctx context.Context) ([]string, error) {
	record, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, unfinishedRecord, metav1.GetOptions{})
	if err != nil {
		return nil, c.explain("reading ConfigMap "+unfinishedRecord, ctrlclient.IgnoreNotFound(err))
	}
	return strings.Fields(record.Data["hosts"]), nil
}

// recordUnfinished lists the hosts that are pending, and takes those off that are Ready.
func (j *playbookJoin) recordUnfinished(ctx context.Context) error {
	if j.roster.installer == nil {
		return nil
	}
	before, err := j.Cluster.unfinished(ctx)
	if err != nil {
		return err
	}
	ready := hostNames(only(j.Additions, func(a *Addition) bool { return a.Stage == Ready }))
	hosts := slices.DeleteFunc(slices.Concat(before, hostNames(j.Pending())), func(host string) bool { return slices.Contains(ready, host) })
	slices.Sort(hosts)
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: unfinishedRecord}, Data: map[string]string{"hosts": strings.Join(slices.Compact(hosts), "\n")}}
	records := j.Cluster.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	if len(hosts) == 0 {
		err = ctrlclient.IgnoreNotFound(records.Delete(ctx, unfinishedRecord, metav1.DeleteOptions{}))
	} else if _, err = records.Update(ctx, record, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
		_, err = records.Create(ctx, record, metav1.CreateOptions{})
	}
	return j.Cluster.explain("writing ConfigMap "+unfinishedRecord, err)
}
