package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/workload"
)

const (
	exitFailed   = 1
	exitWaiting  = 4
	blockExample = " -f examples/hypershift-capacity-block.yaml"
	blockPool    = "cb-np"
)

// demoCapacityBlock follows one Capacity Block from its offer to its end, and fails if any claim is untrue.
func demoCapacityBlock(ctx context.Context, w *world) error {
	started := time.Now()
	err := tell(ctx,
		chapter{"Find a Capacity Block", w.findBlock},
		chapter{"Buy it, once", w.buyBlock},
		chapter{"Wait for its start, and scale up", w.startBlock},
		chapter{"Drain ahead of its end", w.endBlock})
	if err == nil {
		fmt.Printf("\nDone in %s, against stand-ins for EC2 and HyperShift. To try your own commands: make sandbox\n", time.Since(started).Round(time.Second))
	}
	return err
}

func (w *world) findBlock(ctx context.Context) error {
	return w.showAll(ctx, "poolwright blocks offers"+blockExample)
}

func (w *world) buyBlock(ctx context.Context) error {
	for _, run := range []struct {
		flags           string
		exit, purchases int
	}{{"--yes", exitFailed, 0}, {"--yes --buy", exitWaiting, 1}, {"--yes --buy", exitWaiting, 1}} {
		if err := w.show(ctx, os.Stdout, run.exit, "poolwright apply "+run.flags+blockExample); err != nil {
			return err
		}
		if bought := len(w.aws.ec2.Purchases()); bought != run.purchases {
			return fmt.Errorf("EC2 counts %d purchases, not %d", bought, run.purchases)
		}
	}
	if machines, exists := w.aws.cluster.Machines(blockPool); !exists || len(machines) > 0 {
		return errors.New("the NodePool does not wait, empty, for its block")
	}
	fmt.Println("\nChecked: --yes alone bought nothing, two runs with --buy bought one block, and the NodePool has no machine yet.")
	return nil
}

// cue is a writer that calls act when a text first passes through it.
type cue struct {
	text string
	act  func()
	seen strings.Builder
}

func (c *cue) Write(p []byte) (int, error) {
	if c.seen.Write(p); c.act != nil && strings.Contains(c.seen.String(), c.text) {
		c.act()
		c.act = nil
	}
	return len(p), nil
}

// showSkipping shows a command, and moves EC2's clock on once it says what it waits for.
func (w *world) showSkipping(ctx context.Context, line, waiting string) error {
	return w.show(ctx, io.MultiWriter(os.Stdout, &cue{text: waiting, act: w.aws.skipAhead}), 0, line)
}

func (w *world) startBlock(ctx context.Context) error {
	if err := w.showSkipping(ctx, "poolwright apply --yes --wait"+blockExample, "to start on"); err != nil {
		return err
	}
	client := w.aws.hosted.Client
	training := workload.Deployment("training", 1, workload.Pod{Edit: func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}
	}})
	if err := errors.Join(workload.Create(ctx, client, training), workload.Settle(ctx, client)); err != nil {
		return err
	}
	machines, _ := w.aws.cluster.Machines(blockPool)
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: workload.AppLabel + "=training"})
	if err != nil {
		return err
	}
	if len(machines) != 1 || machines[0].Reservation != w.aws.ec2.Purchases()[0].ReservationID || pods.Items[0].Spec.NodeName != machines[0].Node {
		return fmt.Errorf("the training pod does not run on the block; the pool has %+v", machines)
	}
	if err := w.showAll(ctx, "poolwright get pools"+blockExample, "poolwright blocks list"+blockExample); err != nil {
		return err
	}
	fmt.Printf("\nChecked: node %s runs in the block, and a pod that needs 8 GPUs is Ready on it.\n", machines[0].Node)
	return nil
}

func (w *world) endBlock(ctx context.Context) error {
	if err := w.showSkipping(ctx, "poolwright apply --yes --until-end"+blockExample, "to drain pool"); err != nil {
		return err
	}
	if err := w.showAll(ctx, "poolwright delete --yes"+blockExample); err != nil {
		return err
	}
	w.aws.skipAhead()
	if pods, instances := w.aws.cluster.Undrained(), w.aws.ec2.Reclaimed(); len(pods)+len(instances) > 0 {
		return fmt.Errorf("pods %v were not drained, and AWS terminated instances %v", pods, instances)
	}
	fmt.Printf("\nChecked: the pod was evicted before its node went, AWS had nothing to terminate, and EC2 counts %d purchase.\n", len(w.aws.ec2.Purchases()))
	return nil
}
