package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/manifest"
	"poolwright.dev/poolwright/internal/progress"
)

const (
	planKind    = "Plan"
	planVersion = 1
	// maxPlanBytes leaves room for the largest input that the file reader takes.
	maxPlanBytes = 64 << 20
)

// savedPlan is the file that plan --out writes. It holds no credentials.
type savedPlan struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Plan
}

// Save writes the plan, for Resume to read.
func (p *Plan) Save(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(savedPlan{planKind, planVersion, *p})
}

// Resume reads a saved plan, and returns what is still to be done of it. It refuses the plan as
// stale if reaching its end now takes any change that it did not show.
func (e *Engine) Resume(ctx context.Context, r io.Reader, settle progress.Sink) (*Plan, error) {
	saved, err := readPlan(r, Files(e.Providers))
	if err != nil {
		return nil, err
	}
	var pools []v1alpha1.Pool
	options := PlanOptions{Settle: settle, reviewed: saved}
	for _, c := range saved.Clusters {
		options.IncludeCordoned = c.IncludeCordoned
		for _, p := range c.Pools {
			if len(p.ReplacedBy) == 0 {
				pools = append(pools, *p.Pool)
			}
		}
	}
	var updateConfig map[string]string
	if saved.UpdateConfig != nil {
		updateConfig = saved.UpdateConfig.Data
	}
	fresh, err := e.Plan(ctx, pools, updateConfig, options)
	if err != nil {
		return nil, err
	}
	if difference := saved.differenceFrom(fresh); difference != "" {
		return nil, fmt.Errorf("the plan is stale: %s; plan again", difference)
	}
	return fresh, nil
}

func readPlan(r io.Reader, files manifest.Options) (*Plan, error) {
	const remedy = "make one with plan --out"
	data, err := io.ReadAll(io.LimitReader(r, maxPlanBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxPlanBytes {
		return nil, fmt.Errorf("it is over %d MiB, and so no saved plan; %s", maxPlanBytes>>20, remedy)
	}
	var head struct {
		Kind    string
		Version int
	}
	if json.Unmarshal(data, &head) != nil || head.Kind != planKind {
		return nil, errors.New("it is not a saved plan, or not a whole one; " + remedy)
	}
	if head.Version != planVersion {
		return nil, fmt.Errorf("it is a plan of format %d, and this program reads %d; plan again with this one", head.Version, planVersion)
	}
	var saved savedPlan
	// A key that was passed over could be a pool's taints.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&saved); err != nil {
		return nil, fmt.Errorf("the plan is damaged (%w); %s", err, remedy)
	}
	if err := saved.check(files); err != nil {
		return nil, fmt.Errorf("the plan is damaged (%s); %s", err.Error(), remedy)
	}
	return &saved.Plan, nil
}

func (p *Plan) check(files manifest.Options) error {
	if p.UpdateConfig == nil && len(p.Clusters) == 0 || p.UpdateConfig != nil && p.UpdateConfig.Data == nil {
		return errors.New("it holds nothing to apply")
	}
	for _, c := range p.Clusters {
		if c == nil || len(c.Pools) == 0 || slices.ContainsFunc(c.Pools, func(p *PoolPlan) bool { return p == nil || p.Pool == nil }) {
			return errors.New("a Pool is missing")
		}
		for _, planned := range c.Pools {
			// A pool that is replaced is planned anew from its successor.
			if len(planned.ReplacedBy) > 0 {
				continue
			}
			if err := files.CheckPool(planned.Pool); err != nil {
				return err
			}
		}
	}
	return nil
}

// differenceFrom describes the first thing that fresh does and p does not, or returns "".
func (p *Plan) differenceFrom(fresh *Plan) string {
	for i, c := range fresh.Clusters {
		if i >= len(p.Clusters) || p.Clusters[i].ID != c.ID || len(p.Clusters[i].Pools) != len(c.Pools) {
			return fmt.Sprintf("%s is not the cluster that it was made for", c.Name)
		}
		for j, now := range c.Pools {
			reviewed := p.Clusters[i].Pools[j]
			if step := reviewed.FirstUnreviewed(now.Changes); step != nil {
				return fmt.Sprintf("pool %s has changed, and it does not show what it now takes to %s", now.Name, step.Summary)
			}
			if loss := now.unshownLoss(reviewed); loss != nil {
				return "it does not show that " + loss.Message
			}
			if len(now.Expels) > 0 && len(reviewed.Expels) == 0 {
				return fmt.Sprintf("the taints of pool %s would now evict pods", now.Name)
			}
		}
	}
	switch reviewed, now := p.UpdateConfig, fresh.UpdateConfig; {
	case now == nil:
	case now.Server != reviewed.Server:
		return fmt.Sprintf("it was made for the API server at %s, not %s", reviewed.Server, now.Server)
	case now.pending() && (now.Create != reviewed.Create || !slices.Equal(now.Diff, reviewed.Diff)):
		return "ConfigMap " + UpdateConfigName + " has changed"
	}
	return ""
}
