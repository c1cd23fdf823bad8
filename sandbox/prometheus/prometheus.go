// Package prometheus runs a real Prometheus on loopback. It scrapes the error ratios that a test sets, and
// alerts on them.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"poolwright.dev/poolwright/sandbox/controlplane"
)

// Alert fires while a node's error ratio is above 0.05. Watchdog always fires.
const Alert = "NodeErrors"

const (
	config = `global: {scrape_interval: 250ms, scrape_timeout: 250ms, evaluation_interval: 250ms}
rule_files: [rules.yaml]
scrape_configs: [{job_name: nodes, static_configs: [{targets: [%q]}]}]
`
	rules = `groups:
- name: sandbox
  rules:
  - {alert: Watchdog, expr: vector(1)}
  - {alert: ` + Alert + `, expr: node_error_ratio > 0.05}
`
)

// ErrMissing says that there is no program to run.
var ErrMissing = errors.New("there is no prometheus on the PATH; make prometheus fetches Debian's")

// Server is a running Prometheus.
type Server struct {
	URL string

	exporter *httptest.Server
	stop     func()
}

// Start runs one with its data in dir. It asks ratios, by node, at each scrape.
func Start(ctx context.Context, dir string, ratios func() map[string]float64) (*Server, error) {
	program, err := exec.LookPath("prometheus")
	if err != nil {
		return nil, ErrMissing
	}
	s := &Server{exporter: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for node, ratio := range ratios() {
			fmt.Fprintf(w, "node_error_ratio{node=%q} %g\n", node, ratio)
		}
	})), stop: func() {}}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "prometheus.yaml"), fmt.Appendf(nil, config, s.exporter.Listener.Addr()), 0o600),
		os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600))
	var address string
	if err == nil {
		address, s.stop, err = controlplane.Serve(ctx, dir, program, "--web.listen-address",
			"--config.file", filepath.Join(dir, "prometheus.yaml"), "--storage.tsdb.path", filepath.Join(dir, "data"))
	}
	if s.URL = "http://" + address; err == nil {
		err = s.Await(ctx, `up == 1 and on () ALERTS{alertname="Watchdog"}`)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Await waits until an expression returns a series.
func (s *Server) Await(ctx context.Context, expr string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/api/v1/query?query="+url.QueryEscape(expr), nil)
		if err != nil {
			return false, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false, nil // It is still starting.
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return strings.Contains(string(body), `"metric"`), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for Prometheus to return %s: %w", expr, err)
	}
	return nil
}

// AwaitCalm waits until Alert does not fire.
func (s *Server) AwaitCalm(ctx context.Context) error {
	return s.Await(ctx, `absent(ALERTS{alertname="`+Alert+`"})`)
}

// Stop ends it.
func (s *Server) Stop() {
	s.stop()
	s.exporter.Close()
}
