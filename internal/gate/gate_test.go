package gate

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"poolwright.dev/poolwright/api/v1alpha1"
)

func TestAnswersThatARealPrometheusDoesNotGive(t *testing.T) {
	const vector = `{"status": "success", "data": {"resultType": "vector", "result": [%s]}, "warnings": [%s]}`
	for name, c := range map[string]struct {
		body, failing, unanswered string
	}{
		"Thanos lacks a store":  {fmt.Sprintf(vector, `{"metric": {}, "value": [1, "1"]}`, `"receive series: connection refused"`), "", "partial"},
		"a remark on the query": {fmt.Sprintf(vector, `{"metric": {}, "value": [1, "1"]}`, `"PromQL info: metric might not be a counter"`), "", ""},
		"nought by nought":      {fmt.Sprintf(vector, `{"metric": {}, "value": [1, "NaN"]}`, ""), "only NaN", ""},
		"a login page":          {"<html>Log in</html>", "", "bad_response"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.body) }))
		got := Asker{}.Ask(t.Context(), []v1alpha1.Gate{{Query: &v1alpha1.QueryGate{Prometheus: v1alpha1.Prometheus{URL: server.URL}, Expr: "up"}}})
		server.Close()
		matches := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if !matches(got.Failing, c.failing) || !matches(got.Unanswered, c.unanswered) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAlertThatAHeldRolloutRaisesDoesNotHoldIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {"alertname": "RolloutNeedsAPerson"}, "value": [1, "1"]}]}}`)
	}))
	defer server.Close()
	if got := (Asker{}).Ask(t.Context(), []v1alpha1.Gate{{Alerts: &v1alpha1.AlertsGate{Prometheus: v1alpha1.Prometheus{URL: server.URL}}}}); got.Cause() != "" {
		t.Error(got)
	}
}

func TestTokenNeverTravelsUnencrypted(t *testing.T) {
	gates := []v1alpha1.Gate{{Alerts: &v1alpha1.AlertsGate{Prometheus: v1alpha1.Prometheus{URL: "http://prometheus.invalid", TokenFrom: "TOKEN"}}}}
	if err := (Asker{}).Check(gates); err == nil || !strings.Contains(err.Error(), "use https") {
		t.Errorf("got %v", err)
	}
}
