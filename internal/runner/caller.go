package runner

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/gate"
	"poolwright.dev/poolwright/internal/notify"
	"poolwright.dev/poolwright/internal/rollout"
)

// Caller is the front end on whose behalf a job runs.
type Caller struct {
	// Name is "" for a person, whom the cluster and this machine name.
	Name string
	// Secret returns a variable, or a key of the operator's Secret, or why there is none. It may be nil.
	Secret func(name string) (string, error)
	// Sender may be nil. Warn takes what it has to say, at any time.
	Sender *notify.Sender
	Warn   func(string)
	// Host is the API server of the cluster in which the caller is a pod, and Node is that pod's node.
	Host, Node string
	// Stopping, which is set with Node, reports whether that pod has been told to stop.
	Stopping func() bool
}

// NameOn names the caller. Many people share one administrator's kubeconfig, so this machine's user is added.
func (c *Caller) NameOn(ctx context.Context, on *cluster.Cluster) string {
	if c.Name != "" {
		return c.Name
	}
	name, _ := os.Hostname() // What cannot be found out is left out.
	if local, err := user.Current(); err == nil {
		name = local.Username + "@" + name
	}
	if known := on.User(ctx); known != "" {
		return known + " (" + name + ")"
	}
	return name
}

func (c *Caller) secret(name string) (string, error) {
	if c.Secret == nil {
		return "", fmt.Errorf("%s cannot be read here", name)
	}
	return c.Secret(name)
}

// Gates returns the way to ask a cluster's gates.
func (c *Caller) Gates(on *cluster.Cluster) gate.Asker {
	return gate.Asker{Cluster: on, Inside: on != nil && c.Host == on.Host, Secret: c.secret}
}

// Webhooks looks up the URLs of some notifications.
func (c *Caller) Webhooks(stated []v1alpha1.Notification) ([]notify.Webhook, error) {
	return notify.Resolve(stated, c.secret)
}

// Notify returns at once.
func (c *Caller) Notify(hooks []notify.Webhook, m notify.Message) {
	if c.Sender != nil {
		c.Sender.Send(hooks, m, c.Warn)
	}
}

// Gates returns those of all the job's targets.
func (j *Job) Gates() (gates []v1alpha1.Gate) {
	for i := 0; j.Spec.Kind == rollout.Update && i < len(j.Spec.Targets); i++ {
		gates = append(gates, j.Spec.Targets[i].Policy.Gates...)
	}
	return gates
}

// webhooks returns those that the job itself tells. A Rollout speaks for its whole fleet.
func (j *Job) webhooks() ([]notify.Webhook, error) {
	var stated []v1alpha1.Notification
	for _, t := range j.Request.Targets {
		if t.Policy != nil && j.Spec.Kind == rollout.Update && j.Request.Origin.Rollout == "" {
			stated = append(stated, t.Policy.Notify...)
		}
	}
	return j.Caller.Webhooks(stated)
}

// CheckSecrets reports a token or a webhook that the job needs and its caller lacks.
func (j *Job) CheckSecrets() error {
	if _, err := j.webhooks(); err != nil {
		return err
	}
	return j.Caller.Gates(nil).Check(j.Gates())
}

func (r *run) notify(event v1alpha1.Event, what string, details []string) {
	hooks, _ := r.job.webhooks() // CheckSecrets has passed.
	r.job.Caller.Notify(hooks, notify.Message{
		Event: event, Rollout: r.record.ID, Summary: fmt.Sprintf("Rollout %s (%s) %s", r.record.ID, r.record.Title, what),
		Details: details, By: r.record.By, Reason: r.record.Reason, Time: r.clock.Now().UTC(),
	})
}

// notifyEnd tells how a run of this runner's has ended.
func (r *run) notifyEnd(result *Result, err error) {
	if r.record == nil || r.rival != nil {
		return
	}
	done := fmt.Sprintf(", with %d of %d nodes done", len(r.record.Named(rollout.Done, rollout.Skipped)), len(r.record.Members))
	switch {
	case err != nil:
		r.notify(v1alpha1.EventFailed, "has stopped"+done, []string{err.Error()})
	case result.Outcome == rollout.Complete:
		r.notify(v1alpha1.EventFinished, "has finished"+done, nil)
	case result.Outcome == rollout.Aborted:
		r.notify(v1alpha1.EventFinished, "was aborted"+done, nil)
	case result.Outcome == rollout.Halted:
		r.notify(v1alpha1.EventFailed, "has failed"+done, r.record.Failures())
	// The operator tries a blocked rollout again and again.
	case result.Outcome == rollout.Blocked && !slices.Equal(r.blockedBefore, objectsOf(result.Blockers)):
		r.notify(v1alpha1.EventBlocked, "is blocked"+done, Causes(result.Blockers))
	}
}

func objectsOf(blockers []rollout.Blocker) (objects []string) {
	for i := range blockers {
		objects = append(objects, string(blockers[i].Reason)+" "+blockers[i].Object)
	}
	return objects
}

// Causes words each blocker with its remedy.
func Causes(blockers []rollout.Blocker) (causes []string) {
	for i := range blockers {
		causes = append(causes, blockers[i].Message+"; "+blockers[i].Remedy)
	}
	return causes
}
