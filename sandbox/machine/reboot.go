package machine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// StopKubelet ends a machine's heartbeats and its pods' progress, until Boot. The Node and its pods
// still read Ready, as real ones do for 40 to 50 s.
func StopKubelet(ctx context.Context, client kubernetes.Interface, name string) error {
	return Report(ctx, client, name, func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, OffLabel, "true") })
}

// Reboot holds the lengths of a reboot's three stages.
type Reboot struct {
	// Delay is how long the kubelet runs on after the reboot was ordered.
	Delay time.Duration
	// Silent is how long the Node then still reads Ready.
	Silent time.Duration
	// NotReady is how long it then reads NotReady. If zero, the machine is back before anyone notices.
	NotReady time.Duration
}

// Run takes a machine through the reboot. The changes come with the new boot id.
func (r Reboot) Run(ctx context.Context, client kubernetes.Interface, name string, changes ...func(*corev1.Node)) error {
	if err := sleep(ctx, r.Delay); err != nil {
		return err
	}
	if err := StopKubelet(ctx, client, name); err != nil {
		return err
	}
	if err := sleep(ctx, r.Silent); err != nil {
		return err
	}
	if r.NotReady > 0 {
		if err := PowerOff(ctx, client, name); err != nil {
			return err
		}
		if err := sleep(ctx, r.NotReady); err != nil {
			return err
		}
	}
	return Boot(ctx, client, name, changes...)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Rebooter lets a shell command order reboots, as it would over ssh. An order is a file, which
// lasts until its machine is back.
type Rebooter struct {
	dir    string
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu      sync.Mutex
	ordered []string
	err     error
}

// StartRebooter takes orders until Stop.
func StartRebooter(ctx context.Context, client kubernetes.Interface, reboot Reboot) (*Rebooter, error) {
	dir, err := os.MkdirTemp("", "poolwright-reboots-")
	if err != nil {
		return nil, err
	}
	r := &Rebooter{dir: dir}
	ctx, r.cancel = context.WithCancel(ctx)
	r.work.Go(func() {
		taken := map[string]bool{}
		for sleep(ctx, 20*time.Millisecond) == nil {
			orders, err := os.ReadDir(dir)
			r.note(err)
			for _, order := range orders {
				if file := order.Name(); !taken[file] {
					taken[file] = true
					r.take(ctx, client, reboot, file)
				}
			}
		}
	})
	return r, nil
}

func (r *Rebooter) take(ctx context.Context, client kubernetes.Interface, reboot Reboot, file string) {
	node, _, _ := strings.Cut(file, "@")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ordered = append(r.ordered, node)
	r.work.Go(func() {
		if err := reboot.Run(ctx, client, node); ctx.Err() == nil {
			r.note(errors.Join(err, os.Remove(filepath.Join(r.dir, file))))
		}
	})
}

func (r *Rebooter) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = errors.Join(r.err, err)
}

// Command orders a reboot of the node in POOLWRIGHT_NODE, and returns at once.
func (r *Rebooter) Command() string {
	quoted := "'" + strings.ReplaceAll(r.dir, "'", `'\''`) + "'"
	return `order=$(mktemp ` + quoted + `/"$POOLWRIGHT_NODE@XXXXXX")`
}

// WaitingCommand is Command, but returns only once the machine is back.
func (r *Rebooter) WaitingCommand() string {
	return r.Command() + ` && while [ -e "$order" ]; do sleep 0.1; done`
}

// Ordered names the node of each order so far.
func (r *Rebooter) Ordered() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ordered)
}

// Wait returns once every reboot that was ordered has ended.
func (r *Rebooter) Wait(ctx context.Context) error {
	for {
		orders, err := os.ReadDir(r.dir)
		if err != nil || len(orders) == 0 {
			return err
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// Stop leaves each machine as it is, and returns what went wrong in any reboot.
func (r *Rebooter) Stop() error {
	r.cancel()
	r.work.Wait()
	return errors.Join(r.err, os.RemoveAll(r.dir))
}
