// Package gate asks Prometheus, or Thanos, whether a rollout may go on.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/rollout"
)

const (
	timeout = 15 * time.Second
	// firing works on Thanos too, whose alerts API needs a ruler.
	firing = `count by (alertname) (ALERTS{alertstate="firing"})`
)

// ownAlerts are those of the chart that fire because a rollout is held, and would then hold it for good.
var ownAlerts = []string{"RolloutNeedsAPerson", "PoolNeedsAPerson", "PoolNotReady"}

// Asker asks the gates of one cluster.
type Asker struct {
	Cluster *cluster.Cluster
	// Inside is set where this program runs in that cluster, and so reaches its Services by their names.
	Inside bool
	// Secret returns the value of a variable, or why there is none.
	Secret func(name string) (string, error)
}

// Check reports a gate that could never be asked. It sends nothing.
func (a Asker) Check(gates []v1alpha1.Gate) error {
	for i := range gates {
		if _, err := a.loginFor(serverOf(gates[i])); err != nil {
			return fmt.Errorf("gates[%d]: %w", i, err)
		}
	}
	return nil
}

// Ask returns what the gates say now. A gate that fails outweighs one that gives no answer.
func (a Asker) Ask(ctx context.Context, gates []v1alpha1.Gate) (answer rollout.GateAnswer) {
	for _, g := range gates {
		failing, err := a.ask(ctx, g)
		if err != nil {
			answer.Unanswered = cmp.Or(answer.Unanswered, fmt.Sprintf("the query to %s failed: %s", serverOf(g).URL, causeOf(err)))
		}
		if failing != "" {
			return rollout.GateAnswer{Failing: failing}
		}
	}
	return answer
}

func serverOf(g v1alpha1.Gate) v1alpha1.Prometheus {
	if g.Alerts != nil {
		return g.Alerts.Prometheus
	}
	return g.Query.Prometheus
}

func (a Asker) ask(ctx context.Context, g v1alpha1.Gate) (failing string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	api, done, err := a.connect(ctx, serverOf(g))
	if err != nil {
		return "", err
	}
	defer done()
	if g.Alerts != nil {
		return askAlerts(ctx, api, g.Alerts.Ignore)
	}
	series, err := query(ctx, api, g.Query.Expr)
	switch {
	case err != nil:
		return "", err
	case len(series) == 0:
		return fmt.Sprintf("the query %s returns no series", g.Query.Expr), nil
	case !slices.ContainsFunc(series, func(s *model.Sample) bool { return !math.IsNaN(float64(s.Value)) }):
		return fmt.Sprintf("the query %s returns only NaN", g.Query.Expr), nil
	}
	return "", nil
}

func askAlerts(ctx context.Context, api prometheus.API, ignore []string) (failing string, _ error) {
	series, err := query(ctx, api, firing)
	var names []string
	for _, s := range series {
		if name := string(s.Metric[model.AlertNameLabel]); !slices.Contains(ignore, name) && !slices.Contains(ownAlerts, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	switch len(names) {
	case 0:
		return "", err
	case 1:
		return "alert " + names[0] + " is firing", nil
	}
	return "alerts " + rollout.SomeOf(names, 5) + " are firing", nil
}

func query(ctx context.Context, api prometheus.API, expr string) (model.Vector, error) {
	// Without a time, the server goes by its own clock.
	value, warnings, err := api.Query(ctx, expr, time.Time{})
	if err != nil {
		return nil, err
	}
	// Thanos answers with a warning when a store is down, and that store's alerts are then missing.
	if i := slices.IndexFunc(warnings, func(w string) bool { return !strings.HasPrefix(w, "PromQL ") }); i >= 0 {
		return nil, fmt.Errorf("the answer is partial: %s", warnings[i])
	}
	series, isVector := value.(model.Vector)
	if !isVector {
		return nil, errors.New("it returns no instant vector; compare series, as in errors:ratio5m < 0.01")
	}
	return series, nil
}

// causeOf keeps an error short, as it goes into a record and a status.
func causeOf(err error) string {
	const longest = 300
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in " + timeout.String()
	}
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
