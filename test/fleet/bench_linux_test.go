package fleet_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"poolwright.dev/poolwright/internal/forecast"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// BenchmarkForecast has the built program forecast 100 different clusters of 100 nodes, from what kubectl get -o json prints.
func BenchmarkForecast(b *testing.B) {
	const clusters, nodes = 100, 100
	r, dir, program := rig.Rig{T: b}, b.TempDir(), controlplane.Poolwright(b)
	var names []string
	for seed := range uint64(clusters) {
		text, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": workload.Generate(workload.Shape{Nodes: nodes, Seed: seed + 1}).Objects()})
		names = append(names, fmt.Sprint("c", seed))
		r.Check(err)
		r.Check(os.WriteFile(filepath.Join(dir, names[seed]+".json"), text, 0o600))
	}
	// With windows, a cluster can be simulated only once its start is known.
	for name, policy := range map[string]string{"plain": "{}", "windows": `{windows: [{start: "22:00", duration: 6h}]}`} {
		file := r.File(fmt.Sprintf(`{apiVersion: poolwright.dev/v1alpha1, kind: Rollout, metadata: {name: patch}, spec: {update: {packages: true}, policy: %s,
			waves: [{name: first, clusters: [%s], soak: 24h}, {name: second, clusters: [%s], maxClusters: 10}]}}`, policy, strings.Join(names[:10], ", "), strings.Join(names[10:], ", ")))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), program, "roll", "--dry-run", "-o", "json", "-f", file, "--snapshot", dir)
				cmd.Env, cmd.Stderr = []string{"HOME=" + dir}, os.Stderr
				out, err := cmd.Output()
				var fleet forecast.Fleet
				if err != nil || json.Unmarshal(out, &fleet) != nil {
					b.Fatalf("%v: %.500s", err, out)
				}
				rolled := 0
				for _, c := range fleet.Clusters() {
					rolled += len(c.Result.Nodes)
				}
				if rolled != clusters*nodes {
					b.Fatalf("the forecast has %d nodes", rolled)
				}
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1000, "peak-MB")
			}
		})
	}
}
