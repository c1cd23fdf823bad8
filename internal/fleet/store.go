package fleet

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/runner"
)

const (
	runLabel   = "poolwright.dev/run"
	runVersion = "1"
	versionKey = "version"
	clusterKey = "cluster"
	runKey     = "run.json"
	membersKey = "members.json.gz"

	// maxNodes is how many members fit a ConfigMap beside the rest.
	maxNodes       = 100_000
	largestMembers = 16 << 20
	callTimeout    = 15 * time.Second
)

func configMapName(rollout string) string {
	return fmt.Sprintf("poolwright-run-%.5x", sha256.Sum256([]byte(rollout)))
}

// Copy is a run as one cluster holds it.
type Copy struct {
	*Run
	// Cluster is the name that the cluster has in the run's waves.
	Cluster string
}

func decode(m *corev1.ConfigMap) (Copy, error) {
	c := Copy{&Run{}, m.Data[clusterKey]}
	if version := m.Data[versionKey]; version != runVersion {
		return Copy{}, fmt.Errorf("run record %s/%s has format %q, and this program reads %s; use a newer Poolwright", m.Namespace, m.Name, version, runVersion)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(m.BinaryData[membersKey]))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacker, largestMembers)).Decode(&c.Members)
	}
	if err = errors.Join(err, json.Unmarshal(bytes.TrimPrefix([]byte(m.Data[runKey]), []byte("\ufeff")), c.Run)); err == nil && (c.Number < 1 || len(c.Waves) == 0) {
		err = errors.New("it has no number or no waves")
	}
	if err != nil {
		return Copy{}, fmt.Errorf("run record %s/%s is damaged (%w); delete that ConfigMap, and the other clusters' copies stand in for it", m.Namespace, m.Name, err)
	}
	return c, nil
}

func (c Copy) encode(resourceVersion string) (*corev1.ConfigMap, error) {
	text, err := json.MarshalIndent(c.Run, "", " ")
	var members bytes.Buffer
	packer := gzip.NewWriter(&members)
	err = errors.Join(err, json.NewEncoder(packer).Encode(c.Members), packer.Close())
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: configMapName(c.Rollout), ResourceVersion: resourceVersion,
			Labels: map[string]string{runLabel: "true", "app.kubernetes.io/managed-by": "poolwright"},
		},
		Data:       map[string]string{versionKey: runVersion, clusterKey: c.Cluster, runKey: string(text)},
		BinaryData: map[string][]byte{membersKey: members.Bytes()},
	}, err
}

// Copies returns the latest run of each Rollout that has reached a cluster.
func Copies(ctx context.Context, on *cluster.Cluster) (copies []Copy, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := on.Client.CoreV1().ConfigMaps(runner.Namespace).List(ctx, metav1.ListOptions{LabelSelector: runLabel})
	if err != nil {
		return nil, on.Explain("listing the runs of Rollouts", err)
	}
	for i := range list.Items {
		c, err := decode(&list.Items[i])
		if err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, nil
}

// readCopy returns the zero Copy, and no version, if the cluster has none.
func readCopy(ctx context.Context, on *cluster.Cluster, rollout string) (_ Copy, resourceVersion string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	m, err := on.Urgent.CoreV1().ConfigMaps(runner.Namespace).Get(ctx, configMapName(rollout), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return Copy{}, "", nil
	case err != nil:
		return Copy{}, "", on.Explain("reading the Rollout's run", err)
	}
	c, err := decode(m)
	return c, m.ResourceVersion, err
}

// Store merges a copy into the cluster's own, by compare-and-swap, and returns the result.
func (c Copy) Store(ctx context.Context, on *cluster.Cluster) (merged *Run, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	patience := retry.DefaultRetry
	patience.Steps = 20
	err = retry.OnError(patience, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, func() error {
		stored, version, err := readCopy(ctx, on, c.Rollout)
		switch merged = c.clone(); {
		case err != nil:
			return err
		case c.same(stored.Run) && stored.Cluster != c.Cluster:
			return fmt.Errorf("it is the same cluster as %s; check the kubeconfig's contexts", stored.Cluster)
		case c.same(stored.Run):
			merged.merge(stored.Run)
		case !c.after(stored.Run):
			return errSuperseded
		}
		m, err := Copy{merged, c.Cluster}.encode(version)
		if err != nil {
			return err
		}
		if maps := on.Urgent.CoreV1().ConfigMaps(runner.Namespace); version == "" {
			_, err = maps.Create(ctx, m, metav1.CreateOptions{})
		} else {
			_, err = maps.Update(ctx, m, metav1.UpdateOptions{})
		}
		if err != nil {
			return on.Explain("writing the Rollout's run", err)
		}
		return nil
	})
	return merged, err
}
