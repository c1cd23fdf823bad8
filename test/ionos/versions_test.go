package ionos_test

import (
	"slices"
	"testing"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/ionos"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/crossplane"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/test/rig"
)

// Up to v1.1.12 Synced has no observedGeneration, and up to v1.1.17 the status keeps its first version.
func TestEarlyCrossplaneProviderShrinksAndUpgrades(t *testing.T) {
	w := world{start(t).WithCrossplane(crossplane.Config{Old: true, Early: true})}
	w.own(properties{NodeCount: 2, K8sVersion: ionoscloud.OldVersion}, "")
	spec := w.Spec(1)
	w.Must(0, w.on("apply --yes --timeout 1m", spec))
	w.wantSize(1, bounds{})
	if w.NodePool(name).Annotations[crossplane.Paused] != "" {
		t.Error("the NodePool is left paused")
	}
	spec.IONOS.K8sVersion = ionoscloud.CurrentVersion
	w.Must(0, w.on("apply --yes --timeout 1m", spec))
	if version := w.Pool(name).K8sVersion; version != ionoscloud.CurrentVersion {
		t.Errorf("the pool is at %s", version)
	}
}

// IONOS's SDK takes a date with no zone for UTC.
func TestDateWithNoZoneIsRead(t *testing.T) {
	t.Parallel()
	w := world{rig.NewIONOS(t, controlplane.Private(t), ionoscloud.Config{ZonelessDates: true})}
	w.seed(properties{NodeCount: 1})
	w.Must(0, w.at("get nodes"), w.Nodes(name)[0])
}

func TestContractNumberComesFromTheSecretAlone(t *testing.T) {
	t.Setenv("IONOS_CONTRACT_NUMBER", "11111111")
	w := world{rig.NewIONOS(t, controlplane.Private(t), ionoscloud.Config{})}
	w.seed(properties{NodeCount: 1})
	for _, contract := range []string{"22222222", ""} {
		secret, own := map[string]string{"IONOS_TOKEN": w.Cloud.Token(), "IONOS_CONTRACT_NUMBER": contract}, ionos.New(w.Config)
		if !slices.Contains(own.Describe().SecretKeys, "IONOS_CONTRACT_NUMBER") {
			t.Error("IONOS_CONTRACT_NUMBER is no key of a Secret")
		}
		w.Providers = func() map[string]pool.Provider { return map[string]pool.Provider{ionos.Name: own.WithSecret(secret)} }
		before := len(w.Cloud.Calls())
		w.Must(0, rig.Line("get pools"+w.At()))
		for _, call := range w.Cloud.Calls()[before:] {
			if call.Contract != contract {
				t.Errorf("%s went to contract %q, want %q", call.Path, call.Contract, contract)
			}
		}
	}
}
