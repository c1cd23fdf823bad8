package manifest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const cleanRollout = `apiVersion: poolwright.dev/v1alpha1
kind: Rollout
metadata: {name: patch}
spec:
  selector: pool=workers
  update:
    run: |
      apt-get update
      apt-get -y upgrade
  schedule: {cron: "0 22 1 * *", timeZone: Europe/Berlin}
  policy: {gates: [{alerts: {url: "http://prometheus:9090"}}], notify: [{urlFrom: HOOK}]}
  waves:
  - {name: first, clusters: [a], soak: 24h}
  - {name: second, clusters: [b, c]}
`

func TestRolloutAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	want := mustRead(t, cleanRollout).Rollouts[0].Spec
	for name, text := range map[string]string{
		"Windows":  "\ufeff# patches\r\n---\r\n" + strings.ReplaceAll(cleanRollout, "\n", "\r\n") + "---\r\n",
		"exported": strings.Replace(cleanRollout, "{name: patch}", "{name: patch, uid: a, resourceVersion: '7', generation: 2}", 1) + "status: {run: 3, nodes: 1, done: 1}\n",
		"List":     "apiVersion: v1\nkind: List\nitems:\n- " + strings.TrimSuffix(strings.ReplaceAll(cleanRollout, "\n", "\n  "), "  "),
	} {
		if diff := cmp.Diff(want, mustRead(t, text).Rollouts[0].Spec); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestFaultOfARolloutGetsOneLineWithItsPlace(t *testing.T) {
	for _, c := range []struct{ old, changed, want string }{
		{"waves:", "wave:", "12: spec.wave: unknown key; did you mean waves?"},
		{"[b, c]", "[b, a]", `14: spec.waves[1].clusters[1]: "a" is in an earlier wave too, at line 13`},
		{"name: second", "name: first", "14: spec.waves[1]"},
		{"24h", "1d", `13: spec.waves[0].soak: "1d" is not a duration`},
		{"0 22 1 * *", "0 22 1 *", "10: spec.schedule.cron: "},
		{"0 22 1 * *", "0 22 30 2 *", "10: spec.schedule.cron: "},
		{"Europe/Berlin", "Berlin", `10: spec.schedule.timeZone: "Berlin" is not a known time zone`},
		{"pool=workers", "a in b", `5: spec.selector: "a in b" is not a label selector`},
		{"  selector: pool=workers\n", "", "4: spec.selector: missing"},
		{"  update:\n", "  update:\n    exec: reboot\n", "7: spec.update.exec: it runs on your machine"},
		{"HOOK", `"https://hooks.example/hunter2"`, "11: spec.policy.notify[0].urlFrom: "},
		{"http://", "http://admin:hunter2@", "11: spec.policy.gates[0].alerts.url: "},
		{"  waves:", "  overrides: [{clusters: [d], windows: [{start: '01:00', duration: 1h}]}]\n  waves:", `12: spec.overrides[0].clusters[0]: "d" is in no wave`},
	} {
		_, err := readText(strings.Replace(cleanRollout, c.old, c.changed, 1))
		if err == nil || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") || !strings.HasPrefix(err.Error(), "stdin:"+c.want) {
			t.Errorf("got:\n%v\nwant one line, with no secret, that starts:\nstdin:%s", err, c.want)
		}
	}
}
