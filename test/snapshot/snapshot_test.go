// Package snapshot_test takes snapshots of a real control plane, with the program and with kubectl.
package snapshot_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/snapshot"
	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/medley"
)

func TestMain(m *testing.M) { controlplane.Main(m) }

const private = "do-not-share"

// fewestRights and allRights are those of docs/snapshots.md.
var (
	fewestRights = []rbacv1.PolicyRule{listing("", "nodes", "pods"), listing("policy", "poddisruptionbudgets")}
	allRights    = append(slices.Clone(fewestRights),
		listing("", "namespaces", "persistentvolumes", "persistentvolumeclaims", "configmaps"),
		listing("apps", "daemonsets", "deployments", "replicasets", "statefulsets"),
		listing("batch", "jobs", "cronjobs"),
		listing("admissionregistration.k8s.io", "validatingwebhookconfigurations", "mutatingwebhookconfigurations"),
		listing("storage.k8s.io", "volumeattachments", "csinodes"),
		listing("resource.k8s.io", "resourceslices", "deviceclasses", "resourceclaims", "resourceclaimtemplates"),
	)
)

func listing(group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{group}, Resources: resources}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// settledCluster returns a plane that no longer changes, and its View.
func settledCluster(t *testing.T) (*controlplane.Plane, *view.View) {
	plane, ctx := controlplane.Shared(t), t.Context()
	check(t, workload.Generate(workload.Shape{Nodes: 6, Seed: 1}).Install(ctx, plane.Client))
	volumes, _ := medley.Volumes()
	check(t, workload.Create(ctx, plane.Client,
		volumes[1],
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: private}},
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: view.UpdateConfigNamespace, Name: view.UpdateConfigName},
			Data:       map[string]string{"drain_timeout_seconds": "60"},
		},
		workload.StatefulSet("vault", 2, workload.Pod{Annotations: map[string]string{"note": private}, Edit: func(spec *corev1.PodSpec) {
			c := &spec.Containers[0]
			c.Image, c.Command, c.Args, c.Env = private, []string{private}, []string{private}, []corev1.EnvVar{{Name: "PASSWORD", Value: private}}
			spec.Volumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: private}}}}
		}}),
	))
	check(t, workload.Settle(ctx, plane.Client))
	if _, stderr, err := run(t, plane.Kubectl, "--kubeconfig", plane.Kubeconfig, "create", "-f", "testdata/kinds.yaml"); err != nil {
		t.Fatal(err, stderr)
	}
	c, err := cluster.Connect(plane.Config)
	check(t, err)
	live, err := c.Read(ctx)
	check(t, err)
	if slices.Contains([]int{
		len(live.Jobs), len(live.Owners), len(live.Webhooks), len(live.AttachLimits),
		len(live.DeviceSlices), len(live.DeviceClasses), len(live.DeviceClaims), len(live.DeviceTemplates),
	}, 0) {
		t.Fatalf("the View lacks a kind of testdata/kinds.yaml: %+v", live.Objects)
	}
	return plane, live
}

func run(t *testing.T, program string, args ...string) (stdout []byte, stderr string, err error) {
	var errs strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr, cmd.Env = &errs, append(os.Environ(), "KUBECACHEDIR="+t.TempDir())
	stdout, err = cmd.Output()
	return stdout, errs.String(), err
}

func read(t *testing.T, text []byte) *snapshot.Snapshot {
	t.Helper()
	s, err := snapshot.Read(bytes.NewReader(text), "saved")
	check(t, err)
	return s
}

func TestSavedCluster(t *testing.T) {
	program := controlplane.Poolwright(t)
	plane, live := settledCluster(t)
	as := func(t *testing.T, user string, rights []rbacv1.PolicyRule) string {
		kubeconfig, err := plane.KubeconfigFor(t.Context(), user, rights...)
		check(t, err)
		return "--kubeconfig=" + kubeconfig
	}

	t.Run("reads back as the cluster, without what is private", func(t *testing.T) {
		path, before := filepath.Join(t.TempDir(), "prod.json"), time.Now().Add(-time.Second)
		stdout, stderr, err := run(t, program, "snapshot", "--out", path, as(t, "reader", allRights))
		if err != nil || len(stdout) > 0 || !strings.HasPrefix(stderr, "Saved 6 nodes, ") {
			t.Fatalf("%v\nstdout: %s\nstderr: %s", err, stdout, stderr)
		}
		text, err := os.ReadFile(path)
		check(t, err)
		if bytes.Contains(text, []byte(private)) || !bytes.Contains(text, []byte("vault-1")) {
			t.Errorf("the file should name the pod, and hold none of its private values:\n%s", text)
		}
		s := read(t, text)
		if diff := medley.Diff(live, s.View); diff != "" {
			t.Error(diff)
		}
		if s.Cluster != plane.Config.Host || s.Taken.Before(before) || s.Taken.After(time.Now()) {
			t.Errorf("taken of %s at %s", s.Cluster, s.Taken)
		}
	})

	t.Run("says what it may not list", func(t *testing.T) {
		stdout, stderr, err := run(t, program, "snapshot", as(t, "guest", fewestRights))
		check(t, err)
		unseen := read(t, stdout).View.Unseen
		if !slices.Contains(unseen, "persistentvolumes") || !strings.Contains(stderr, "you may not list "+strings.Join(unseen, ", ")) {
			t.Errorf("unseen: %v\nstderr: %s", unseen, stderr)
		}
	})

	t.Run("keeps the earlier file when it fails", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "prod.json")
		check(t, os.WriteFile(path, []byte("earlier"), 0o600))
		_, stderr, err := run(t, program, "snapshot", "--out", path, as(t, "stranger", fewestRights[:1]))
		if kept, _ := os.ReadFile(path); err == nil || string(kept) != "earlier" || !strings.Contains(stderr, "listing poddisruptionbudgets") {
			t.Errorf("got %v, a file of %q and: %s", err, kept, stderr)
		}
	})

	for _, format := range []string{"yaml", "json"} {
		t.Run("is the same from kubectl's "+format, func(t *testing.T) {
			stdout, stderr, err := run(t, plane.Kubectl, "--kubeconfig", plane.Kubeconfig, "get", "-A", "-o", format,
				"nodes,pods,pdb,deploy,ds,pvc,pv,ns,volumeattachments,cm,sts,rs,jobs,cronjobs,csinodes,validatingwebhookconfigurations,"+
					"mutatingwebhookconfigurations,resourceslices,deviceclasses,resourceclaims,resourceclaimtemplates")
			if err != nil {
				t.Fatal(err, stderr)
			}
			v := read(t, stdout).View
			if want := []string{"persistentvolumeclaims", "volumeattachments"}; !slices.Equal(v.Unseen, want) {
				t.Errorf("unseen: got %v, want %v", v.Unseen, want)
			}
			v.Unseen = nil
			if diff := medley.Diff(live, v); diff != "" {
				t.Error(diff)
			}
		})
	}
}
