package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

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
	awaitPhase := func(phase corev1.PersistentVolumePhase) error {
		return await(ctx, func(ctx context.Context) (string, error) {
			volume, err := client.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
			if err != nil || volume.Status.Phase == phase {
				return "", err
			}
			return "PersistentVolume " + name + " to be " + string(phase), nil
		})
	}
	if err := Create(ctx, client, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}); err != nil {
		return err
	}
	// A claim that the binder sees before its volume waits for the next resync, in 15 s.
	if err := awaitPhase(corev1.VolumeAvailable); err != nil {
		return err
	}
	if err := Create(ctx, client, &corev1.PersistentVolumeClaim{ObjectMeta: objectMeta(name), Spec: claim}); err != nil {
		return err
	}
	return awaitPhase(corev1.VolumeBound)
}
