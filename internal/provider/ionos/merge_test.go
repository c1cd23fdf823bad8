package ionos

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/pool"
)

func drawPool(t *rapid.T) properties {
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	entries := rapid.MapOf(word, word)
	p := properties{
		Name: "p", NodeCount: rapid.Int32Range(1, 6).Draw(t, "count"), ServerType: rapid.SampledFrom([]string{"VCPU", "DedicatedCore"}).Draw(t, "type"),
		K8sVersion: rapid.SampledFrom([]string{"1.9.9", "1.33.3", "1.33.10"}).Draw(t, "version"),
		Labels:     entries.Draw(t, "labels"), Annotations: entries.Draw(t, "annotations"), PublicIPs: rapid.SliceOfDistinct(word, rapid.ID).Draw(t, "ips"),
	}
	for _, key := range rapid.SliceOfDistinct(word, rapid.ID).Draw(t, "taints") {
		p.Taints = append(p.Taints, corev1.Taint{Key: key, Value: word.Draw(t, "value"), Effect: corev1.TaintEffectNoSchedule})
	}
	for _, id := range rapid.SliceOfDistinct(rapid.Int32Range(1, 3), rapid.ID).Draw(t, "lans") {
		p.LANs = append(p.LANs, lan{ID: id, DHCP: rapid.Bool().Draw(t, "dhcp")})
	}
	if rapid.Bool().Draw(t, "autoscaled") {
		p.Bounds = bounds{rapid.Int32Range(1, p.NodeCount).Draw(t, "min"), rapid.Int32Range(p.NodeCount, 6).Draw(t, "max")}
	}
	return p
}

func TestOneMergeReachesWhatIsWantedAndNeverDowngrades(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live, want := drawPool(t), drawPool(t)
		next := merge(live, live, want, false)
		if older(want.K8sVersion, live.K8sVersion) {
			want.K8sVersion = live.K8sVersion
		}
		if missing := differences(next, want); len(missing) > 0 {
			t.Fatalf("%+v lacks %v of %+v", next, missing, want)
		}
		within := func(n int32) bool { return want.Bounds.Min <= n && n <= want.Bounds.Max }
		if want.Bounds.on() && (!within(next.NodeCount) || within(live.NodeCount) && next.NodeCount != live.NodeCount) {
			t.Fatalf("the count went from %d to %d, for bounds %v", live.NodeCount, next.NodeCount, want.Bounds)
		}
	})
}

func TestMergeKeepsWhatOthersAddedAndNotesWhatItDrops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seen, want := drawPool(t), drawPool(t)
		now, theirs := seen, corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoExecute}
		now.Labels, now.Taints = labels.Merge(seen.Labels, map[string]string{"theirs": "x"}), append([]corev1.Taint{theirs}, seen.Taints...)
		next, err := noting(now, merge(now, seen, want, true), pool.Step{})
		if err != nil || next.Labels["theirs"] != "x" || !matchesAny(theirs, next.Taints) || next.NodeCount != now.NodeCount {
			t.Fatalf("got %+v, %v", next, err)
		}
		dropped := maps.Clone(seen.Labels)
		maps.DeleteFunc(dropped, func(key, _ string) bool { return want.Labels[key] != "" })
		if kept, err := next.notes(); err != nil || !maps.Equal(kept.DroppedLabels, dropped) {
			t.Fatalf("the notes are %+v, %v; want %v dropped", kept, err, dropped)
		}
	})
}

func TestStoredNotesAreReadAndNewerOnesRefused(t *testing.T) {
	const stored = `{"version":1,"droppedLabels":{"a":"x"},"droppedTaints":[{"key":"b","effect":"NoSchedule"}],"upgrade":"1.33.3"}`
	kept, err := properties{Annotations: map[string]string{notesKey: stored}}.notes()
	if err != nil || kept.DroppedLabels["a"] != "x" || len(kept.DroppedTaints) != 1 || kept.Upgrade != "1.33.3" {
		t.Errorf("got %+v, %v", kept, err)
	}
	if _, err := (properties{Annotations: map[string]string{notesKey: `{"version":2}`}}).notes(); err == nil {
		t.Error("those of version 2 were read")
	}
}

func TestWindowHasOneSpellingForEachMoment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moment := time.Unix(rapid.Int64Range(0, 1e6).Draw(t, "moment"), 0).UTC()
		local := moment.In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "offset")))
		got, want := window{local.Weekday().String(), local.Format("15:04:05-07:00")}.String(), moment.Format("Monday 15:04:05Z")
		if got != want {
			t.Fatalf("%s is %s, want %s", local, got, want)
		}
	})
}

func TestServerTypeThatTheSDKDoesNotKnowIsReadAndKept(t *testing.T) {
	var sent struct{ Properties properties }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(&sent)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"id": "p", "properties": {"name": "gpus", "nodeCount": 1, "serverType": "GPU"}}`)
	}))
	defer server.Close()
	c := newCluster(item[clusterProperties]{ID: "c"}, newCatalogue(newClient(Login{Token: "t", Endpoint: server.URL}, time.Millisecond)), Config{})
	live, err := c.readPool(t.Context(), "p")
	if err == nil {
		err = c.put(t.Context(), live, merge(live.Properties, live.Properties, properties{NodeCount: 2}, false))
	}
	if err != nil || sent.Properties.ServerType != "GPU" || sent.Properties.NodeCount != 2 {
		t.Errorf("sent %+v, %v", sent.Properties, err)
	}
}

func matchesAny(t corev1.Taint, taints []corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}
