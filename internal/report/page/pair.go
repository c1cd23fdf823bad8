package page

import (
	"cmp"

	"poolwright.dev/poolwright/internal/forecast"
)

// pair is one thing as it was forecast and as it happened. One of the two may be nil.
type pair[T any] struct {
	Forecast, Actual *T
}

type results = pair[forecast.Result]

// Main is what happened, or else what was forecast.
func (p pair[T]) Main() *T { return cmp.Or(p.Actual, p.Forecast) }

// Both reports whether there is something to compare.
func (p pair[T]) Both() bool { return p.Forecast != nil && p.Actual != nil }

// match pairs up a list of the two results by key: what happened in its order, then what was only forecast.
func match[T any](both results, list func(*forecast.Result) []T, key func(T) string) []pair[T] {
	var pairs []pair[T]
	unmatched := map[string]int{}
	if both.Actual != nil {
		for i, item := range list(both.Actual) {
			pairs, unmatched[key(item)] = append(pairs, pair[T]{Actual: &item}), i
		}
	}
	if both.Forecast != nil {
		for _, item := range list(both.Forecast) {
			if i, found := unmatched[key(item)]; found {
				pairs[i].Forecast = &item
				delete(unmatched, key(item))
			} else {
				pairs = append(pairs, pair[T]{Forecast: &item})
			}
		}
	}
	return pairs
}
