package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/cluster"
)

const (
	// keptRecords is how many finished rollouts stay on record, and how many archived ones.
	keptRecords = 20
	// historyLabel marks the copy of a record that the same command has since begun anew. It holds the id.
	historyLabel  = "poolwright.dev/history"
	historyPrefix = "poolwright-history-"
)

// History returns the cluster's rollouts with the archived ones, the latest first.
func History(ctx context.Context, c *cluster.Cluster) ([]*Record, error) {
	records, err := Records(ctx, c)
	if err != nil {
		return nil, err
	}
	archived, err := archives(ctx, c)
	for _, old := range archived {
		// A runner may have died between the copy and the new record.
		if !slices.ContainsFunc(records, func(r *Record) bool { return r.ID == old.ID && r.Began.Equal(old.Began) }) {
			records = append(records, old)
		}
	}
	slices.SortStableFunc(records, latestFirst)
	return records, err
}

func latestFirst(a, b *Record) int { return b.Began.Compare(a.Began) }

func archives(ctx context.Context, c *cluster.Cluster) (records []*Record, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := c.Client.CoreV1().ConfigMaps(Namespace).List(ctx, metav1.ListOptions{LabelSelector: historyLabel})
	if err != nil {
		return nil, c.Explain("listing earlier rollouts", err)
	}
	for i := range list.Items {
		record, err := decode(&list.Items[i])
		if err != nil {
			return nil, err
		}
		record.ID, record.Archived = list.Items[i].Labels[historyLabel], true
		records = append(records, record)
	}
	slices.SortStableFunc(records, latestFirst)
	return records, nil
}

func archiveName(r *Record) string {
	return fmt.Sprintf("%s%s-%d", historyPrefix, r.ID, r.Began.UnixMilli())
}

// archive keeps a copy of a record that is about to be replaced. A failure loses only history.
func archive(ctx context.Context, c *cluster.Cluster, r *Record) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	ended := *r
	ended.Finished = cmp.Or(r.Finished, r.Seen)
	m, err := ended.encode()
	if err != nil || r.Damaged() != nil {
		return
	}
	delete(m.Labels, recordLabel)
	m.Name, m.ResourceVersion, m.Labels[historyLabel] = archiveName(r), "", r.ID
	maps := c.Client.CoreV1().ConfigMaps(Namespace)
	_, _ = maps.Create(ctx, m, metav1.CreateOptions{})
	archived, _ := archives(ctx, c)
	for _, old := range archived[min(len(archived), keptRecords):] {
		_ = maps.Delete(ctx, archiveName(old), metav1.DeleteOptions{})
	}
}

// prune deletes the oldest finished records. A failure only leaves them for the next rollout.
func prune(ctx context.Context, c *cluster.Cluster, records []*Record, now time.Time) {
	finished := slices.DeleteFunc(slices.Clone(records), (*Record).Open)
	latestRun := map[string]int{}
	for _, r := range records {
		latestRun[r.Origin().Rollout] = max(latestRun[r.Origin().Rollout], r.Origin().Run)
	}
	// An undo needs a Rollout's latest run, however many nightly ones have come since.
	finished = slices.DeleteFunc(finished, func(r *Record) bool { return r.Origin().Run > 0 && r.Origin().Run == latestRun[r.Origin().Rollout] })
	for _, r := range finished[min(len(finished), keptRecords):] {
		if now.Sub(r.Finished) > QuietPeriod {
			options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &r.version}}
			_ = c.Client.CoreV1().ConfigMaps(Namespace).Delete(ctx, recordPrefix+r.ID, options)
		}
	}
}
