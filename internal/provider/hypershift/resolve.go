package hypershift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/rollout"
)

// The defaults of hcp create nodepool aws.
const (
	defaultArch       = "amd64"
	defaultVolumeSize = 120
	defaultVolumeType = "gp3"
)

// labelPrefix is put before each of a pool's labels on its way through the Machine.
const labelPrefix = "managed.hypershift.openshift.io."

var (
	armFamily         = regexp.MustCompile(`^(a1|[a-z]+[0-9]+g[a-z]*|p6e-gb[0-9]+)\.`)
	acceleratedFamily = regexp.MustCompile(`^(p|g|gr|dl|trn|inf)[0-9]`)
)

// Resolve implements pool.Cluster.
func (c *cluster) Resolve(_ context.Context, p *v1alpha1.Pool, pools []*pool.Observed) (pool.Desired, error) {
	name := p.ProviderPoolName()
	observed := pool.Find(pools, name).UnlessDeleting()
	if observed == nil {
		var err error
		if p, err = c.withDefaults(p); err != nil {
			return pool.Desired{}, err
		}
	}
	whole := p.Spec
	whole.HyperShift = overlay(p.Spec.HyperShift, observed)
	if err := cmp.Or(c.checkFields(&whole), c.checkRelease(whole.HyperShift.ReleaseImage, observed)); err != nil {
		return pool.Desired{}, err
	}
	desired := pool.Desired{
		Shape: shapeOf(name, &p.Spec), Pool: p, BornWith: c.bornWith(name, &whole), Accelerated: acceleratedFamily.MatchString(whole.HyperShift.InstanceType),
	}
	for _, key := range slices.Sorted(maps.Keys(p.Spec.Labels)) {
		// HyperShift would fail at every Machine, and act on no further change.
		if len(validation.IsQualifiedName(labelPrefix+key)) > 0 {
			return pool.Desired{}, fmt.Errorf("spec.labels: %s is too long for HyperShift to pass on, as it puts %s before it; shorten it, or give it a prefix such as example.com/", key, labelPrefix)
		}
	}
	if whole.HyperShift.UpgradeType == inPlaceType {
		return resolveInPlace(desired, observed)
	}
	c.guardTags(&desired, observed)
	return desired, nil
}

// withDefaults fills in what a new pool leaves out.
func (c *cluster) withDefaults(stated *v1alpha1.Pool) (*v1alpha1.Pool, error) {
	p, name := stated.DeepCopy(), stated.ProviderPoolName()
	h := p.Spec.HyperShift
	h.Arch, h.UpgradeType = cmp.Or(h.Arch, defaultArch), cmp.Or(h.UpgradeType, replaceType)
	h.InstanceType = cmp.Or(h.InstanceType, map[string]string{"amd64": "m5.large", "arm64": "m6g.large"}[h.Arch])
	h.ReleaseImage = cmp.Or(h.ReleaseImage, c.hosted.defaultRelease())
	h.InstanceProfile = cmp.Or(h.InstanceProfile, c.hosted.Spec.InfraID+"-worker")
	h.Subnet = cmp.Or(h.Subnet, c.hosted.Spec.Platform.AWS.CloudProviderConfig.Subnet.ID)
	h.AutoRepair, h.RootVolume = new(ptr.Deref(h.AutoRepair, false)), volumeOver(nil, cmp.Or(h.RootVolume, &v1alpha1.RootVolume{}))
	switch omitted := p.Annotations[v1alpha1.OmittedAnnotation]; {
	case omitted != "":
		return nil, fmt.Errorf("a new NodePool would lack %s, which a Pool cannot state; create it with oc apply first, or do without: remove those fields, or the Pool's annotation %s", omitted, v1alpha1.OmittedAnnotation)
	case c.hosted.Metadata.DeletionTimestamp != nil:
		return nil, fmt.Errorf("hosted cluster %s is being deleted; use another", c.name)
	case h.Subnet == "":
		return nil, fmt.Errorf("spec.hypershift.subnet: hosted cluster %s names no subnet by id; set one", c.name)
	case len(validation.IsDNS1123Subdomain(name))+len(validation.IsValidLabelValue(name)) > 0:
		return nil, fmt.Errorf("%q cannot name a NodePool, as its nodes get the name as a label; use up to 63 lower-case letters, digits, '-' and '.'", name)
	}
	return p, nil
}

// volumeOver lays what is stated of a volume over what a pool has, which may be nil.
func volumeOver(has, stated *v1alpha1.RootVolume) *v1alpha1.RootVolume {
	if stated == nil {
		return has
	}
	old := ptr.Deref(has, v1alpha1.RootVolume{Size: defaultVolumeSize, Type: defaultVolumeType})
	return &v1alpha1.RootVolume{
		Size: cmp.Or(stated.Size, old.Size), Type: cmp.Or(stated.Type, old.Type), IOPS: cmp.Or(stated.IOPS, old.IOPS),
		Encrypted: cmp.Or(stated.Encrypted, old.Encrypted), EncryptionKey: cmp.Or(stated.EncryptionKey, old.EncryptionKey),
	}
}

// overlay completes what is stated with what decides where and how the pool's instances launch today.
func overlay(stated *v1alpha1.HyperShiftPool, observed *pool.Observed) *v1alpha1.HyperShiftPool {
	if observed == nil {
		return stated
	}
	h, has := *stated, observed.Spec.HyperShift
	h.InstanceType, h.Arch, h.Subnet = cmp.Or(h.InstanceType, has.InstanceType), cmp.Or(h.Arch, has.Arch), cmp.Or(h.Subnet, has.Subnet)
	h.ReleaseImage, h.UpgradeType = cmp.Or(h.ReleaseImage, has.ReleaseImage), cmp.Or(h.UpgradeType, has.UpgradeType)
	if h.CapacityBlock == nil {
		h.CapacityReservation = cmp.Or(h.CapacityReservation, has.CapacityReservation)
	}
	return &h
}

// checkFields refuses what HyperShift would take, and then make no node of.
func (c *cluster) checkFields(spec *v1alpha1.PoolSpec) error {
	h, payload := spec.HyperShift, c.hosted.Status.PayloadArch
	if _, stated := spec.Labels[poolKey]; stated {
		return fmt.Errorf("spec.labels: %s is set for you and cannot be stated; remove it", poolKey)
	}
	if h.Arch == defaultArch && armFamily.MatchString(h.InstanceType) {
		return fmt.Errorf("spec.hypershift.instanceType: %s has Arm processors, and the pool is %s; use a pool with arch: arm64", h.InstanceType, h.Arch)
	}
	if only := map[string]string{"AMD64": "amd64", "ARM64": "arm64"}[payload]; only != "" && only != h.Arch {
		return fmt.Errorf("spec.hypershift.arch: the release of hosted cluster %s is for %s only; move the cluster to a multi-arch release first", c.name, only)
	}
	return nil
}

// resolveInPlace translates the budget for the upgrades that HyperShift runs itself, and says so.
func resolveInPlace(desired pool.Desired, observed *pool.Observed) (pool.Desired, error) {
	upgrades := false
	for _, setting := range desired.Settings {
		switch {
		case observed == nil || observed.PerZone == 0 || setting.Effect != pool.Outdates || setting.Value == pool.ValueOf(observed.Settings, setting.Field):
		case setting.Field == releaseField:
			upgrades = true
		default:
			desired.Warnings = append(desired.Warnings, newNodesOnly(setting.Field))
		}
	}
	desired.Settings = inPlace(desired.Settings)
	policy, err := rollout.NewPolicy(desired.Pool.Spec.Rollout)
	if err != nil {
		return desired, fmt.Errorf("spec.rollout.%w", err)
	}
	atOnce, stated := tightestBudget(policy, desired.SizedFor(observed).PerZone)
	switch {
	case upgrades && atOnce == "0":
		return desired, fmt.Errorf("spec.rollout: a budget of 0 holds the nodes back, and HyperShift upgrades an InPlace pool as soon as %s changes; raise the budget, or keep the release", releaseField)
	case upgrades:
		desired.Warnings = append(desired.Warnings, fmt.Sprintf("HyperShift upgrades an InPlace pool itself, with its own drains: of the rollout policy only the budget holds, as %s: %s", paceField, atOnce))
	case !stated || atOnce == "0":
		return desired, nil
	}
	desired.Settings = append(desired.Settings, pool.Setting{Field: paceField, Value: atOnce})
	return desired, nil
}

func newNodesOnly(field string) string {
	return fmt.Sprintf("in an InPlace pool, %s reaches new nodes only; roll --include-current replaces the others", field)
}

// tightestBudget returns how many nodes of a pool may be down, and whether the policy states that.
// A lone maxUnavailable stays as it is written, so that a percentage goes on following the size.
func tightestBudget(policy rollout.Policy, size int) (atOnce string, stated bool) {
	var counts []int
	for _, b := range policy.Budgets {
		counts = append(counts, b.Limit.Of(size))
	}
	switch limit := policy.MaxUnavailable; {
	case limit == nil && len(counts) == 0:
		return strconv.Itoa(max(size/5, 1)), false
	case limit == nil:
	case len(counts) == 0 && limit.Amount > 0:
		return limit.String(), true
	default:
		counts = append(counts, limit.Of(size))
	}
	return strconv.Itoa(slices.Min(counts)), true
}
