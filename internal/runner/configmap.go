package runner

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/rollout"
)

const (
	// Namespace holds the records and the Lease.
	Namespace = metav1.NamespaceSystem

	recordVersion = 1
	recordLabel   = "poolwright.dev/rollout"
	recordPrefix  = "poolwright-rollout-"
	// largestBody bounds what a record's members may unpack to.
	largestBody = 64 << 20

	versionKey  = "version"
	rolloutKey  = "rollout.json"
	steeringKey = "steering.json"
	bodyKey     = "members.json.gz"
)

// storedBody also holds the verdict's blockers, which grow with the cluster too.
type storedBody struct {
	Body
	Blockers []rollout.Blocker `json:"blockers,omitempty"`
}

// encode returns the record's ConfigMap, shortened as far as it must be in order to fit.
func (r *Record) encode() (*corev1.ConfigMap, error) {
	for ; ; r.Shortened++ {
		m, err := r.shortened().configMap()
		if err != nil {
			return nil, err
		}
		size := len(m.BinaryData[bodyKey])
		for _, text := range m.Data {
			size += len(text)
		}
		if size <= corev1.MaxSecretSize {
			return m, nil
		}
		if r.Shortened >= len(shortenings) {
			return nil, fmt.Errorf("the record of %d nodes takes %d KiB, and a ConfigMap holds 1024; roll fewer nodes at a time", len(r.Members), size>>10)
		}
	}
}

func (r *Record) configMap() (*corev1.ConfigMap, error) {
	head, rest := r.Header, storedBody{Body: r.Body}
	if r.Verdict != nil {
		head.Verdict = new(*r.Verdict)
		head.Verdict.Blockers, rest.Blockers = nil, r.Verdict.Blockers
	}
	header, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return nil, err
	}
	steering, err := json.Marshal(r.Steering)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	if err := errors.Join(json.NewEncoder(packer).Encode(rest), packer.Close()); err != nil {
		return nil, err
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: recordPrefix + r.ID, ResourceVersion: r.version,
			Labels: map[string]string{recordLabel: r.ID, "app.kubernetes.io/managed-by": "poolwright"},
		},
		Data:       map[string]string{versionKey: strconv.Itoa(recordVersion), rolloutKey: string(header), steeringKey: string(steering)},
		BinaryData: map[string][]byte{bodyKey: body.Bytes()},
	}, nil
}

// decodeHead reads all but the roster. It fails only on a later format, which is no damage and must be left alone.
func decodeHead(m *corev1.ConfigMap) (*Record, error) {
	r := &Record{ID: strings.TrimPrefix(m.Name, recordPrefix), uid: string(m.UID), version: m.ResourceVersion}
	switch version, _ := strconv.Atoi(strings.TrimSpace(m.Data[versionKey])); {
	case version > recordVersion:
		return nil, fmt.Errorf("rollout record %s/%s has format %d, and this program reads %d; use a newer Poolwright", m.Namespace, m.Name, version, recordVersion)
	case version != recordVersion:
		r.noteDamage(versionKey, fmt.Errorf("%q is no format", m.Data[versionKey]))
	}
	r.noteDamage(rolloutKey, unmarshal([]byte(m.Data[rolloutKey]), &r.Header))
	if r.Kind != rollout.Update && r.Kind != rollout.Remove && !r.Kind.IsMaintenance() {
		r.noteDamage(rolloutKey, fmt.Errorf("%q is no kind of rollout", r.Kind))
		r.Kind = ""
	}
	r.noteDamage(steeringKey, unmarshal([]byte(m.Data[steeringKey]), &r.Steering))
	return r, nil
}

func decode(m *corev1.ConfigMap) (*Record, error) {
	r, err := decodeHead(m)
	if err != nil {
		return nil, err
	}
	var rest storedBody
	if err := unpack(m.BinaryData[bodyKey], &rest); err != nil {
		r.noteDamage(bodyKey, err)
		r.damage.membersLost = true
	}
	// The first release kept the blockers in the header.
	if r.Body = rest.Body; r.Verdict != nil && rest.Blockers != nil {
		r.Verdict.Blockers = rest.Blockers
	}
	r.Shortened = min(max(r.Shortened, 0), len(shortenings))
	r.checkMembers()
	return r, nil
}

func unpack(packed []byte, into *storedBody) error {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	// Only at the end is the checksum compared.
	text, err := io.ReadAll(io.LimitReader(unpacker, largestBody))
	if err != nil {
		return err
	}
	return unmarshal(text, into)
}

// unmarshal takes JSON as an editor may have saved it.
func unmarshal[T any](text []byte, into *T) error {
	return json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), into)
}
