package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// ReleasedVolumes is the cluster autoscaler's annotation that names the emptyDirs which a pod may lose.
const ReleasedVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

// EmptyDir returns a volume that ends with its pod.
func EmptyDir(name string, medium corev1.StorageMedium) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}
}

// Claimed returns the volume of a claim.
func Claimed(claim string) corev1.Volume {
	return corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}

// ClaimSpec asks for 10 GiB that one node can mount.
func ClaimSpec() corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}},
	}
}

// Bind creates a PersistentVolume and, in the default namespace, its claim of the same name.
// Of the spec it needs only the source and any node affinity.
func Bind(ctx context.Context, client kubernetes.Interface, name string, spec corev1.PersistentVolumeSpec) error {
	claim := ClaimSpec()
	claim.VolumeName, spec.Capacity, spec.AccessModes = name, claim.Resources.Requests, claim.AccessModes
	err := Create(ctx, client,
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec},
		&corev1.PersistentVolumeClaim{ObjectMeta: objectMeta(name), Spec: claim})
	if err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) (string, error) {
		current, err := client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		if err != nil || current.Status.Phase == corev1.ClaimBound {
			return "", err
		}
		return "PersistentVolumeClaim " + name + " to be bound", nil
	})
}
