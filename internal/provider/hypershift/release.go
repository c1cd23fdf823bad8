package hypershift

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"poolwright.dev/poolwright/internal/pool"
)

// An image named by its digest does not say its version, and is left to HyperShift to judge.
var imageVersion = regexp.MustCompile(`:([0-9]+\.[0-9]+\.[0-9]+)[^/:]*$`)

// parseVersion returns nil for a text that is no version.
func parseVersion(text string) *version.Version {
	parsed, _ := version.ParseGeneric(text)
	return parsed
}

// reached returns the last release that the hosted cluster has completed, or else the one that it is
// installing: a cluster without nodes completes none. HyperShift holds pools to its minor version.
func (h *hostedCluster) reached() string {
	for _, past := range h.Status.Version.History {
		if past.CompletionTime != nil {
			return past.Image
		}
	}
	return h.Spec.Release.Image
}

// versionOf also knows the digests that the cluster has run. It may return nil.
func (h *hostedCluster) versionOf(image string) *version.Version {
	desired := h.Status.Version.Desired
	for _, known := range append([]pastRelease{{Version: desired.Version, Image: desired.Image}}, h.Status.Version.History...) {
		if parsed := parseVersion(known.Version); known.Image == image && parsed != nil {
			return parsed
		}
	}
	if match := imageVersion.FindStringSubmatch(image); match != nil {
		return parseVersion(match[1])
	}
	return nil
}

// version returns that of the release which the cluster has reached. It may be nil.
func (h *hostedCluster) version() *version.Version {
	return cmp.Or(h.versionOf(h.reached()), parseVersion(h.Status.Version.Desired.Version))
}

// exceeds reports whether HyperShift would refuse a pool of a release, as its minor version is too new.
func (h *hostedCluster) exceeds(image string) bool {
	_, unchecked := h.Metadata.Annotations["hypershift.openshift.io/skip-release-image-validation"]
	wanted, ceiling := h.versionOf(image), h.version()
	return !unchecked && wanted != nil && ceiling != nil && ceiling.LessThan(version.MajorMinor(wanted.Major(), wanted.Minor()))
}

// defaultRelease is the cluster's, as for hcp, unless the cluster is still on its way to that minor version.
func (h *hostedCluster) defaultRelease() string {
	if h.exceeds(h.Spec.Release.Image) {
		return h.reached()
	}
	return h.Spec.Release.Image
}

// checkRelease refuses a new release that HyperShift would accept, and then only complain of.
func (c *cluster) checkRelease(image string, observed *pool.Observed) error {
	var had *version.Version
	if observed != nil {
		if observed.Spec.HyperShift.ReleaseImage == image {
			return nil
		}
		had = c.hosted.versionOf(observed.Spec.HyperShift.ReleaseImage)
	}
	switch wanted, desired := c.hosted.versionOf(image), parseVersion(c.hosted.Status.Version.Desired.Version); {
	case wanted == nil:
	case desired != nil && wanted.GreaterThan(desired) && image != c.hosted.Spec.Release.Image:
		return fmt.Errorf("spec.%s: %s is newer than hosted cluster %s, which is at %s; upgrade the cluster first", releaseField, wanted, c.name, desired)
	case c.hosted.exceeds(image):
		return fmt.Errorf("spec.%s: hosted cluster %s has completed only %s, so HyperShift would make no node of %s; wait for its upgrade to end", releaseField, c.name, c.hosted.version(), wanted)
	case had != nil && wanted.LessThan(version.MajorMinor(had.Major(), had.Minor())):
		return fmt.Errorf("spec.%s: HyperShift does not take a pool back from %s to %s; %s with spec.replaces", releaseField, had, wanted, pool.NewPool)
	}
	return nil
}

// checkSupported refuses a hosted cluster older than any HyperShift whose source was read.
func (c *cluster) checkSupported() error {
	if has := c.hosted.version(); has != nil && has.LessThan(version.MajorMinor(4, 14)) {
		return fmt.Errorf("hosted cluster %s is at OpenShift %s, and Poolwright needs 4.14 or later; upgrade the cluster first", c.name, has)
	}
	return nil
}

// guardTags has a change to the tags made under OnDelete. HyperShift before v0.1.64 replaces every
// machine for it, and only a cluster of 4.21 or later shows that the operator is newer than that.
func (c *cluster) guardTags(desired *pool.Desired, observed *pool.Observed) {
	at := slices.IndexFunc(desired.Settings, func(s pool.Setting) bool { return s.Field == tagsField })
	if has := c.hosted.version(); at < 0 || observed == nil || observed.PerZone == 0 || has != nil && has.AtLeast(version.MajorMinor(4, 21)) {
		return
	}
	if desired.Settings[at].Effect = pool.MayOutdate; desired.Settings[at].Value != pool.ValueOf(observed.Settings, tagsField) {
		desired.Warnings = append(desired.Warnings, "a HyperShift operator before v0.1.64 (OpenShift 4.20) outdates every node for a change to "+tagsField+
			"; if this one does, they are drained and replaced under spec.rollout")
	}
}

// checkReservable refuses a hosted cluster whose NodePools would make no machine in a reservation.
func (c *cluster) checkReservable() error {
	if has := c.hosted.version(); has != nil && has.LessThan(version.MajorMinor(4, 19)) {
		return fmt.Errorf("hosted cluster %s is at OpenShift %s, and a capacity reservation needs 4.19 or later; upgrade the cluster first", c.name, has)
	}
	return nil
}
