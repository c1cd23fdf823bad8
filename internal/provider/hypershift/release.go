package hypershift

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/util/version"

	"poolwright.dev/poolwright/internal/pool"
)

// An image named by its digest does not say its version, and is left to HyperShift to judge.
var imageVersion = regexp.MustCompile(`:([0-9]+\.[0-9]+\.[0-9]+)[^/:]*$`)

func versionOfImage(image string) *version.Version {
	match := imageVersion.FindStringSubmatch(image)
	if match == nil {
		return nil
	}
	return parseVersion(match[1])
}

// parseVersion returns nil for a text that is no version.
func parseVersion(text string) *version.Version {
	parsed, _ := version.ParseGeneric(text)
	return parsed
}

// version returns the last release that the hosted cluster has reached, or else the one that it is
// installing: a cluster without nodes completes none. It may be nil.
func (h *hostedCluster) version() *version.Version {
	for _, past := range h.Status.Version.History {
		if past.State == "Completed" {
			return parseVersion(past.Version)
		}
	}
	if desired := parseVersion(h.Status.Version.Desired.Version); desired != nil {
		return desired
	}
	return versionOfImage(h.Spec.Release.Image)
}

// checkRelease refuses a new release that HyperShift would accept, and then only complain of.
func (c *cluster) checkRelease(image string, observed *pool.Observed) error {
	var had *version.Version
	if observed != nil {
		if observed.Spec.HyperShift.ReleaseImage == image {
			return nil
		}
		had = versionOfImage(observed.Spec.HyperShift.ReleaseImage)
	}
	switch wanted, ceiling := versionOfImage(image), parseVersion(c.hosted.Status.Version.Desired.Version); {
	case wanted == nil || image == c.hosted.Spec.Release.Image:
	case ceiling != nil && wanted.GreaterThan(ceiling):
		return fmt.Errorf("spec.%s: %s is newer than hosted cluster %s, which is at %s; upgrade the cluster first", releaseField, wanted, c.name, ceiling)
	case had != nil && wanted.LessThan(version.MajorMinor(had.Major(), had.Minor())):
		return fmt.Errorf("spec.%s: HyperShift does not take a pool back from %s to %s; %s with spec.replaces", releaseField, had, wanted, pool.NewPool)
	}
	return nil
}

// checkReservable refuses a hosted cluster whose NodePools would make no machine in a reservation.
func (c *cluster) checkReservable() error {
	if has := c.hosted.version(); has != nil && has.LessThan(version.MajorMinor(4, 19)) {
		return fmt.Errorf("hosted cluster %s is at OpenShift %s, and a capacity reservation needs 4.19 or later; upgrade the cluster first", c.name, has)
	}
	return nil
}
