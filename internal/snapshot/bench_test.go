package snapshot

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/workload"
)

// BenchmarkRead reads 500 nodes with 4,500 pods in each format.
func BenchmarkRead(b *testing.B) {
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": workload.Generate(workload.Shape{Nodes: 500, Seed: 1}).Objects()}
	asJSON := string(must(json.MarshalIndent(list, "", "    "))(b))
	for _, c := range []struct{ name, text string }{
		{"snapshot", written(b, must(parse(asJSON))(b))},
		{"JSON", asJSON},
		{"YAML", string(must(yaml.Marshal(list))(b))},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				must(Read(strings.NewReader(c.text), c.name))(b)
			}
			b.ReportMetric(float64(len(c.text))/1e6, "MB")
		})
	}
}
