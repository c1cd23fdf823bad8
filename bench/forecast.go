package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"poolwright.dev/poolwright/sandbox/programs"
)

// The most, in percent, by which any forecast may miss.
const maxDurationError, maxEvictionsError = 15, 10

// forecastSetting gives each of ten seeds its own size, budget and update time. Later seeds
// take the same ten in turn, with other workloads.
func forecastSetting(seed uint64) setting {
	settings := []setting{
		newSetting(60, seed, "20%", 5*time.Second),
		newSetting(6, seed, "1", 2*time.Second),
		newSetting(10, seed, "20%", 4*time.Second),
		newSetting(12, seed, "25%", 6*time.Second),
		newSetting(15, seed, "5", 10*time.Second),
		newSetting(18, seed, "3", time.Second),
		newSetting(24, seed, "25%", 4*time.Second),
		newSetting(30, seed, "10%", time.Second),
		newSetting(36, seed, "30%", 3*time.Second),
		newSetting(48, seed, "12", 2*time.Second),
	}
	return settings[seed%uint64(len(settings))]
}

// prediction is the part of a dry run's JSON that is checked.
type prediction struct {
	Seconds   float64 `json:"durationSeconds"`
	Evictions int     `json:"evictions"`
	json      []byte
}

// trial is a forecast and the rollout that followed it.
type trial struct {
	setting  setting
	forecast prediction
	actual   outcome
}

func (t trial) durationError() float64 {
	return percentOff(t.forecast.Seconds, t.actual.took.Seconds())
}

func (t trial) evictionsError() float64 {
	return percentOff(float64(t.forecast.Evictions), float64(t.actual.Evictions))
}

func percentOff(forecast, actual float64) float64 { return 100 * (forecast - actual) / actual }

func checkForecasts(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("forecast", flag.ExitOnError)
	seeds := seedsFlag(flags, 10)
	logs := logsFlag(flags)
	observe := flags.Bool("observe", false, "let the forecast read the pods' start and stop times from the cluster")
	if err := parse(flags, args); err != nil {
		return err
	}
	program, err := programs.Poolwright(ctx, os.Stderr)
	if err != nil {
		return err
	}
	trials, err := runTrials(ctx, *seeds, program, *logs, *observe)
	given := "the update time and the pods' start and stop times"
	if *observe {
		given = "only the update time"
	}
	fmt.Printf("Each forecast is given %s. %s\n\n", given, hardware())
	trialTable(trials).print()
	if err != nil {
		return err
	}
	return judge(forecastTargets(trials))
}

func runTrials(ctx context.Context, seeds []uint64, program, logs string, observe bool) ([]trial, error) {
	var trials []trial
	for i, seed := range seeds {
		s := forecastSetting(seed)
		progressf("[%d/%d] seed %d: %d nodes, budget %s, update %s", i+1, len(seeds), seed, s.Nodes, s.budget, s.update)
		t, err := inArena(ctx, s, program, func(a *arena) (trial, error) {
			forecast, err := a.forecast(ctx, observe)
			if err != nil {
				return trial{}, err
			}
			actual, err := a.roll(ctx, poolwright)
			return trial{s, forecast, actual}, err
		})
		t.actual.output = slices.Concat(t.forecast.json, t.actual.output)
		if err := errors.Join(err, t.actual.keepLog(logs, fmt.Sprint("forecast-", seed))); err != nil {
			return trials, err
		}
		progressf("      duration %+.1f%%, evictions %+.1f%%", t.durationError(), t.evictionsError())
		trials = append(trials, t)
	}
	return trials, nil
}

func (a *arena) forecast(ctx context.Context, observe bool) (p prediction, err error) {
	words := rollCommand(a.setting, "--dry-run", "-o", "json", "--assume-update", a.setting.update.String())
	if !observe {
		words = append(words, "--assume-pod-start", a.setting.PodStart.String(), "--assume-pod-stop", a.setting.PodStop.String())
	}
	var stderr bytes.Buffer
	cmd := a.command(ctx, words...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err == nil {
		p.json = stdout
		err = json.Unmarshal(stdout, &p)
	}
	if err != nil {
		return p, fmt.Errorf("forecast: %w\n%.2000s\n%s", err, stdout, lastLines(stderr.Bytes()))
	}
	return p, nil
}

func trialTable(trials []trial) table {
	rows := table{{"Seed", "Nodes", "Budget", "Update", "Forecast", "Real", "Error", "Forecast evictions", "Real", "Error"}}
	for _, t := range trials {
		rows.add(t.setting.Seed, t.setting.Nodes, t.setting.budget, t.setting.update,
			seconds(t.forecast.Seconds), seconds(t.actual.took.Seconds()), fmt.Sprintf("%+.1f%%", t.durationError()),
			t.forecast.Evictions, t.actual.Evictions, fmt.Sprintf("%+.1f%%", t.evictionsError()))
	}
	return rows
}

func forecastTargets(trials []trial) []target {
	var duration, evictions, violations float64
	for _, t := range trials {
		duration, evictions = max(duration, math.Abs(t.durationError())), max(evictions, math.Abs(t.evictionsError()))
		violations += float64(len(t.actual.faults()))
	}
	return []target{
		{"largest error of duration, in percent", duration, maxDurationError},
		{"largest error of evictions, in percent", evictions, maxEvictionsError},
		{"violations in the rollouts", violations, 0},
	}
}
