package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/prometheus"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
)

var fleetClusters = [...]string{"staging", "prod-eu", "prod-us"}

const (
	fleetNodes = 3
	fleetPage  = "bin/fleet.html"
	badDriver  = "2.0"
	// installDriver keeps each node's versions in a file, the last line being the one that it has.
	installDriver = "#!/bin/sh\necho \"$1\" >>\"drivers/$POOLWRIGHT_NODE\"\n"
	fleetFile     = `apiVersion: poolwright.dev/v1alpha1
kind: Rollout
metadata: {name: driver}
spec:
  selector: pool=workers
  update: {exec: install-driver %s, expect: exit, undo: install-driver 1.0}
  policy:
    maxUnavailable: 1
    canary: {nodes: 1, soak: 4s}
    gates: [{alerts: {url: %q, ignore: [Watchdog]}}]
    notify: [{urlFrom: WEBHOOK_URL}]
    onFailure: Undo
  waves:
  - {name: staging, clusters: [staging], soak: 3s}
  - {name: production, clusters: [prod-eu, prod-us], maxClusters: 2, approval: true}
`
)

func (w *world) startFleet(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "Starting three control planes.")
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range fleetClusters {
		group.Go(func() (err error) {
			if w.fleet[i], err = controlplane.Start(ctx, controlplane.Options{PodStart: beat, PodStop: beat}); err != nil {
				return err
			}
			client := w.fleet[i].Client
			if err := workload.Create(ctx, client, workload.Nodes(name, fleetNodes, map[string]string{"pool": "workers", "node-role.kubernetes.io/worker": ""})...); err != nil {
				return err
			}
			if err := workload.Create(ctx, client, workload.Deployment("shop", 6, workload.Pod{CPU: "500m"}), workload.PDB("shop", "2")); err != nil {
				return err
			}
			return workload.Settle(ctx, client)
		})
	}
	return group.Wait()
}

// fleetStory is the demo of a Rollout.
type fleetStory struct {
	*world
	prometheus *prometheus.Server

	mu     sync.Mutex
	events []string
}

func demoFleet(ctx context.Context, w *world) (err error) {
	started, s := time.Now(), &fleetStory{world: w}
	w.workdir = w.path("fleet")
	err = errors.Join(
		os.MkdirAll(filepath.Join(w.workdir, "drivers"), 0o750), os.MkdirAll(filepath.Join(w.checkout, filepath.Dir(fleetPage)), 0o750),
		os.WriteFile(w.path("install-driver"), []byte(installDriver), 0o700)) //nolint:gosec // It is a program.
	if err != nil {
		return err
	}
	if s.prometheus, err = prometheus.Start(ctx, w.workdir, s.errorRatios); err != nil {
		return err
	}
	defer s.prometheus.Stop()
	webhook := httptest.NewServer(http.HandlerFunc(s.receive))
	defer webhook.Close()
	w.variables = []string{"WEBHOOK_URL=" + webhook.URL}

	var watchers []*witness.Witness
	for i, plane := range w.fleet {
		// Only the first cluster has a canary twice.
		moves := map[bool]int{true: 6, false: 3}[i == 0]
		watcher, err := witness.Start(ctx, plane.Client, witness.Options{Budgets: []witness.Budget{{Name: "workers", Limit: 1}}, CanaryMoves: moves})
		if err != nil {
			return err
		}
		watchers = append(watchers, watcher)
	}
	err = tell(ctx,
		chapter{"Forecast a driver update of three clusters", s.forecast},
		chapter{"An alert fails the first canary, and the update is undone", s.fail},
		chapter{"The mended file goes through, with an approval", s.succeed})
	for _, watcher := range watchers {
		report, stopped := watcher.Stop(ctx)
		if err = errors.Join(err, stopped); len(report.Violations()) > 0 {
			err = errors.Join(err, fmt.Errorf("the rollout broke its promises: %v", report.Violations()))
		}
	}
	if err == nil {
		fmt.Printf("\nNo cluster ever had two nodes down. Done in %s, on real control planes and a real Prometheus.\nOpen %s in a browser.\n", time.Since(started).Round(time.Second), fleetPage)
	}
	return err
}

// drivers returns the versions that each node has been given, in order.
func (s *fleetStory) drivers() map[string][]string {
	versions := map[string][]string{}
	entries, _ := os.ReadDir(filepath.Join(s.workdir, "drivers")) // The demo made it.
	for _, entry := range entries {
		if text, _ := os.ReadFile(filepath.Join(s.workdir, "drivers", entry.Name())); len(text) > 0 {
			versions[entry.Name()] = strings.Fields(string(text))
		}
	}
	return versions
}

func (s *fleetStory) errorRatios() map[string]float64 {
	ratios := map[string]float64{}
	for node, versions := range s.drivers() {
		ratios[node] = map[string]float64{badDriver: 0.3}[versions[len(versions)-1]]
	}
	return ratios
}

func (s *fleetStory) receive(_ http.ResponseWriter, r *http.Request) {
	var message struct{ Event string }
	if json.NewDecoder(r.Body).Decode(&message) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, message.Event)
	}
}

func (s *fleetStory) wantEvents(want string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	got := strings.Join(s.events, ", ")
	if s.events = nil; got != want {
		return fmt.Errorf("the webhook was told of [%s], and not of [%s]", got, want)
	}
	fmt.Printf("The webhook was told: %s.\n", got)
	return nil
}

func (s *fleetStory) write(version string) error {
	return os.WriteFile(filepath.Join(s.workdir, "driver.yaml"), fmt.Appendf(nil, fleetFile, version, s.prometheus.URL), 0o600)
}

const fleetRoll = "poolwright roll -f driver.yaml --assume-update 1s --assume-pod-start 250ms --assume-pod-stop 250ms"

func (s *fleetStory) forecast(ctx context.Context) error {
	fmt.Printf("\n$ cat driver.yaml\n"+fleetFile, badDriver, s.prometheus.URL)
	if err := s.write(badDriver); err != nil {
		return err
	}
	return s.showAll(ctx, fleetRoll+" --dry-run --report "+filepath.Join(s.checkout, fleetPage))
}

// versionsOfProduction names the versions of its Nodes and ConfigMaps, which any write would change.
func (s *fleetStory) versionsOfProduction(ctx context.Context) (versions []string, _ error) {
	for _, plane := range s.fleet[1:] {
		maps, err := plane.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=poolwright"})
		nodes, failed := plane.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err := errors.Join(err, failed); err != nil {
			return nil, err
		}
		versions = append(versions, fmt.Sprint(len(maps.Items)))
		for _, node := range nodes.Items {
			versions = append(versions, node.ResourceVersion)
		}
	}
	return versions, nil
}

func (s *fleetStory) fail(ctx context.Context) error {
	fmt.Printf("\nDriver %s makes a node fail three requests in ten, and Prometheus alerts on that.\n", badDriver)
	before, err := s.versionsOfProduction(ctx)
	if err != nil {
		return err
	}
	var said strings.Builder
	if err := s.show(ctx, io.MultiWriter(os.Stdout, &said), 1, fleetRoll+" --yes --reason new-driver"); err != nil {
		return err
	}
	after, err := s.versionsOfProduction(ctx)
	switch drivers := s.drivers(); {
	case err != nil:
		return err
	case !strings.Contains(said.String(), "failed its soak: alert "+prometheus.Alert+" is firing"):
		return errors.New("the alert is not named as the cause")
	case !slices.Equal(before, after):
		return errors.New("a production cluster was written to")
	case len(drivers) != 1 || !strings.HasSuffix(fmt.Sprint(drivers), ":["+badDriver+" 1.0]]"):
		return fmt.Errorf("want one node updated and taken back, got %v", drivers)
	}
	fmt.Println("\nChecked: one node got the driver and then the old one again, and nothing was written to the production clusters.")
	return errors.Join(s.wantEvents("Started, Failed, Finished"), s.prometheus.AwaitCalm(ctx))
}

func (s *fleetStory) succeed(ctx context.Context) error {
	const mended = "2.1"
	fmt.Printf("\nThe file now installs driver %s.\n", mended)
	if err := errors.Join(s.write(mended), s.show(ctx, os.Stdout, exitBlocked, fleetRoll+" --yes --reason mended-driver")); err != nil {
		return err
	}
	if drivers := s.drivers(); len(drivers) != fleetNodes {
		return fmt.Errorf("want only staging updated before the approval, got %v", drivers)
	}
	if err := s.showAll(ctx, "poolwright rollout approve -f driver.yaml", fleetRoll+" --yes", "poolwright rollout list -f driver.yaml"); err != nil {
		return err
	}
	drivers := s.drivers()
	for node, versions := range drivers {
		if slices.Index(versions, mended) != len(versions)-1 || len(drivers) != fleetNodes*len(fleetClusters) {
			return fmt.Errorf("%d nodes were updated, and %s got %v", len(drivers), node, versions)
		}
	}
	fmt.Printf("\nChecked: production waited for its approval, and each of the %d nodes got driver %s once.\n", len(drivers), mended)
	return s.wantEvents("Started, AwaitingApproval, Finished")
}
