package snapshot

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The file has types of its own, so that a change to a View cannot change the format unnoticed.
// Fields may be added within a version, as readers skip what they do not know.
const (
	formatFamily = "poolwright.dev/snapshot/"
	format       = formatFamily + "v1"

	formatField = "format"
	viewField   = "view"
)

func checkFormat(stated string) error {
	version, ours := strings.CutPrefix(stated, formatFamily)
	switch {
	case stated == format:
		return nil
	case ours:
		return advisedError(fmt.Sprintf("the snapshot has format %q, which this Poolwright cannot read; upgrade Poolwright, or take the snapshot with this version", version))
	}
	return errForeign
}

type header struct {
	Format     string    `json:"format"`
	Taken      time.Time `json:"taken"`
	Cluster    string    `json:"cluster,omitempty"`
	UpdateTime duration  `json:"updateTime,omitzero"`
}

type nodeRecord struct {
	Name         string            `json:"name"`
	UID          string            `json:"uid,omitempty"`
	Version      uint64            `json:"version,omitzero,string"`
	Created      time.Time         `json:"created,omitzero"`
	Machine      string            `json:"machine,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []corev1.Taint    `json:"taints,omitempty"`
	Allocatable  resources         `json:"allocatable"`
	BootID       string            `json:"bootID,omitempty"`
	Address      string            `json:"address,omitempty"`
	ProviderID   string            `json:"providerID,omitempty"`
	Ready        bool              `json:"ready"`
	Marks        string            `json:"marks,omitempty"`
	Ours         string            `json:"ours,omitempty"`
	ControlPlane bool              `json:"controlPlane,omitempty"`
}

type resources struct {
	MilliCPU int64                         `json:"milliCPU,omitempty"`
	Memory   int64                         `json:"memory,omitempty"`
	Storage  int64                         `json:"storage,omitempty"`
	Pods     int64                         `json:"pods,omitempty"`
	Extended map[corev1.ResourceName]int64 `json:"extended,omitempty"`
}

// podGroupRecord states once what like pods share.
type podGroupRecord struct {
	Namespace string            `json:"namespace"`
	OwnerKind string            `json:"ownerKind,omitempty"`
	Owner     string            `json:"owner,omitempty"`
	Daemon    bool              `json:"daemon,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Needs     needsRecord       `json:"needs"`
	Pods      []podRecord       `json:"pods"`
}

type needsRecord struct {
	Requests         resources                         `json:"requests"`
	NodeSelector     map[string]string                 `json:"nodeSelector,omitempty"`
	Affinity         *corev1.Affinity                  `json:"affinity,omitempty"`
	Tolerations      []corev1.Toleration               `json:"tolerations,omitempty"`
	Spread           []corev1.TopologySpreadConstraint `json:"spread,omitempty"`
	HostPorts        []corev1.ContainerPort            `json:"hostPorts,omitempty"`
	Claims           []string                          `json:"claims,omitempty"`
	EphemeralVolumes []string                          `json:"ephemeralVolumes,omitempty"`
	Devices          []deviceClaimRef                  `json:"devices,omitempty"`
}

type podRecord struct {
	Name      string    `json:"name"`
	UID       string    `json:"uid,omitempty"`
	Node      string    `json:"node,omitempty"`
	Created   time.Time `json:"created,omitzero"`
	Startup   duration  `json:"startup,omitzero"`
	Grace     duration  `json:"grace"`
	StopBy    time.Time `json:"stopBy,omitzero"`
	Detached  string    `json:"detached,omitempty"`
	Ready     bool      `json:"ready"`
	Pending   bool      `json:"pending,omitempty"`
	Failing   bool      `json:"failing,omitempty"`
	Protected bool      `json:"protected,omitempty"`
	EmptyDir  bool      `json:"emptyDir,omitempty"`

	Operator       *owner    `json:"operator,omitempty"`
	ProtectedUntil time.Time `json:"protectedUntil,omitzero"`
	IndexFailures  int32     `json:"indexFailures,omitempty"`
	NodeBound      bool      `json:"nodeBound,omitempty"`
}

type owner struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Custom bool   `json:"custom,omitempty"`
}

type ownerRecord struct {
	Kind string `json:"kind"`
	named
	Owner owner `json:"owner"`
}

type jobRecord struct {
	named
	job
}

type job struct {
	UID          string `json:"uid,omitempty"`
	Retries      int    `json:"retries"`
	IndexRetries *int   `json:"indexRetries,omitempty"`
	Forgives     bool   `json:"forgives,omitempty"`
}

type webhooksRecord struct {
	Configuration string          `json:"configuration"`
	Webhooks      []webhookRecord `json:"webhooks"`
}

type webhookRecord struct {
	Name       string   `json:"name"`
	Namespaces selector `json:"namespaces"`
	Objects    selector `json:"objects"`
	Conditions []string `json:"conditions,omitempty"`
}

type budgetRecord struct {
	named
	UID                  string                 `json:"uid,omitempty"`
	Created              time.Time              `json:"created,omitzero"`
	Owner                owner                  `json:"owner,omitzero"`
	Generation           int64                  `json:"generation,omitempty"`
	Version              uint64                 `json:"version,omitzero,string"`
	Selector             selector               `json:"selector"`
	MinAvailable         *intstr.IntOrString    `json:"minAvailable,omitempty"`
	MaxUnavailable       *intstr.IntOrString    `json:"maxUnavailable,omitempty"`
	AlwaysAllowUnhealthy bool                   `json:"alwaysAllowUnhealthy,omitempty"`
	Stale                bool                   `json:"stale,omitempty"`
	Allowed              int                    `json:"allowed"`
	Healthy              int                    `json:"healthy"`
	Desired              int                    `json:"desired"`
	Expected             int                    `json:"expected"`
	Granted              map[string]metav1.Time `json:"granted,omitempty"`
}

type named struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type daemonSetRecord struct {
	named
	Needs needsRecord `json:"needs"`
}

type deploymentRecord struct {
	named
	Replicas int  `json:"replicas"`
	Recreate bool `json:"recreate,omitempty"`
}

type claimRecord struct {
	named
	claim
}

type claim struct {
	Volume    string            `json:"volume,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Shared    bool              `json:"shared,omitempty"`
	Ephemeral bool              `json:"ephemeral,omitempty"`
}

type volumeRecord struct {
	Name   string               `json:"name"`
	Nodes  *corev1.NodeSelector `json:"nodes,omitempty"`
	Labels map[string]string    `json:"labels,omitempty"`
	Local  bool                 `json:"local,omitempty"`
	Driver string               `json:"driver,omitempty"`
}

type attachLimitsRecord struct {
	Node    string         `json:"node"`
	Drivers map[string]int `json:"drivers"`
}

type attachmentsRecord struct {
	Node    string            `json:"node"`
	Volumes map[string]string `json:"volumes"`
}

type namespaceRecord struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

type configPoolRecord struct {
	Name     string   `json:"name"`
	Nodes    selector `json:"nodes"`
	Updating bool     `json:"updating,omitempty"`
}

type healthCheckRecord struct {
	named
	Paused bool `json:"paused,omitempty"`
	Ours   bool `json:"ours,omitempty"`
}

// each converts a list between a View's type and the file's.
func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// duration is written like 1m30s.
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// selector is written as for kubectl -l, or as null if it selects nothing.
type selector struct{ parsed labels.Selector }

func (s selector) orNothing() labels.Selector {
	if s.parsed == nil {
		return labels.Nothing()
	}
	return s.parsed
}

func (s selector) MarshalJSON() ([]byte, error) {
	if _, selects := s.orNothing().Requirements(); !selects {
		return []byte("null"), nil
	}
	return json.Marshal(s.parsed.String())
}

func (s *selector) UnmarshalJSON(data []byte) error {
	var text *string
	err := json.Unmarshal(data, &text)
	if err == nil && text != nil {
		s.parsed, err = labels.Parse(*text)
	}
	return err
}
