package hypershift

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

var _ pool.Reverter = (*cluster)(nil)

// Revert implements pool.Reverter.
func (*cluster) Revert(spec *v1alpha1.PoolSpec, settings map[string]string) error {
	h := spec.HyperShift
	volume := ptr.Deref(h.RootVolume, v1alpha1.RootVolume{})
	texts := map[string]*string{
		"hypershift.instanceType": &h.InstanceType, releaseField: &h.ReleaseImage, "hypershift.subnet": &h.Subnet, "hypershift.instanceProfile": &h.InstanceProfile,
		"hypershift.rootVolume.type": &volume.Type, "hypershift.rootVolume.encryptionKey": &volume.EncryptionKey,
	}
	numbers := map[string]*int32{"hypershift.rootVolume.size": &volume.Size, "hypershift.rootVolume.iops": &volume.IOPS}
	for _, field := range slices.Sorted(maps.Keys(settings)) {
		switch value := settings[field]; {
		case field == "version" && settings[releaseField] == "":
			return errors.New("the earlier release's image is not known")
		case field == "version":
		case field == reservationField || field == marketField:
			return errors.New("the machines were on another reservation, which may have ended")
		case value == none:
			return fmt.Errorf("%s was not set, and a Pool cannot unset it", field)
		case texts[field] != nil:
			*texts[field] = value
		case numbers[field] != nil:
			number, _ := strconv.ParseInt(value, 10, 32) // settingsOf wrote it.
			*numbers[field] = int32(number)
		case field == "hypershift.rootVolume.encrypted":
			volume.Encrypted = new(value == "true")
		default:
			return fmt.Errorf("%s cannot be set back", field)
		}
	}
	if volume != (v1alpha1.RootVolume{}) {
		h.RootVolume = &volume
	}
	return nil
}
