package shell

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/view"
)

const (
	// DefaultImage needs only sleep and nsenter.
	DefaultImage = "docker.io/library/busybox:1.37.0"
	// Namespace admits privileged pods on nearly every cluster.
	Namespace = metav1.NamespaceSystem

	// podLife ends the pod of a runner that was killed. A longer update takes another pod.
	podLife         = 15 * time.Minute
	podStartTimeout = 3 * time.Minute
	callTimeout     = 10 * time.Second

	opening = "--poolwright--\n"
	closing = "\n--poolwright-status-- "
	// podWrapper gives a script what a login would, and reports its status in the output, as a pod that is
	// killed has an exit status too.
	podWrapper = `if [ -r /etc/environment ]; then while IFS='=' read -r name value; do
case $name in '' | [0-9]* | *[!A-Za-z0-9_]*) ;; *) value=${value#[\"\']}; export "$name=${value%[\"\']}" ;; esac
done </etc/environment; fi
export PATH="$PATH:` + Path + `"; printf %s "$1"; end=$2; shift 2; sh -c "$@"; printf '%s%s' "$end" $?`
)

// ErrPodRefused marks a pod that the cluster will not run or enter on any node.
var ErrPodRefused = errors.New("the cluster refuses the privileged pod")

// ErrNodeFull marks a node that has no room for one more pod until it is drained.
var ErrNodeFull = errors.New("it runs as many pods as it may")

// ThroughPods reaches each host through a privileged pod of this image, which lasts until Close.
func ThroughPods(c *cluster.Cluster, image string) Dialer {
	return func(ctx context.Context, node, _ string) (*Host, error) {
		conn := &podConn{cluster: c, image: image, node: node}
		if err := conn.start(ctx); err != nil {
			return nil, err
		}
		return &Host{Conn: conn}, nil
	}
}

type podConn struct {
	cluster     *cluster.Cluster
	image, node string
	// name is empty while there is no pod.
	name string
}

// pod is bare and never restarts, so nothing runs it again after a reboot. The scripts reach it by exec,
// and so appear in no object.
func (c *podConn) pod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: c.name, Labels: map[string]string{view.HostShellLabel: "true", "app.kubernetes.io/managed-by": "poolwright"},
		},
		Spec: corev1.PodSpec{
			NodeName: c.node, HostPID: true, HostNetwork: true, RestartPolicy: corev1.RestartPolicyNever,
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{
				Name: "shell", Image: c.image, Command: []string{"sleep", fmt.Sprint(int(podLife.Seconds()))},
				SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))},
			}},
		},
	}
}

func (c *podConn) start(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	c.name = "poolwright-" + strings.ToLower(rand.Text()[:12])
	if _, err := c.cluster.Client.CoreV1().Pods(Namespace).Create(ctx, c.pod(), metav1.CreateOptions{}); err != nil {
		return classify(err)
	}
	waiting := "the kubelet has not taken it"
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, podStartTimeout, false, func(ctx context.Context) (bool, error) {
		pod, err := c.read(ctx)
		if err != nil {
			return false, classify(err)
		}
		if pod.Status.Phase == corev1.PodRunning {
			return true, nil
		}
		waiting, err = whyNotRunning(pod, waiting)
		return false, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%w: its pod did not start in %s: %s", ErrLost, podStartTimeout, waiting)
	}
	return err
}

// whyNotRunning returns an error for a pod that will not run by waiting.
func whyNotRunning(pod *corev1.Pod, known string) (waiting string, _ error) {
	cause := strings.TrimSpace(pod.Status.Reason + " " + pod.Status.Message)
	for _, container := range pod.Status.ContainerStatuses {
		if ended := container.State.Terminated; ended != nil {
			cause = strings.TrimSpace(ended.Reason + " " + ended.Message)
		} else if w := container.State.Waiting; w != nil && (w.Reason == "ImagePullBackOff" || w.Reason == "InvalidImageName" || w.Reason == "ErrImageNeverPull") {
			return "", fmt.Errorf("%w: it cannot pull %s (%s); name an image that it can, with sleep and nsenter, in --node-image", ErrLost, container.Image, w.Message)
		} else if w != nil {
			known = strings.TrimSpace(w.Reason + " " + w.Message)
		}
	}
	if pod.Status.Reason == "OutOfpods" {
		return "", fmt.Errorf("%w: %w", ErrLost, ErrNodeFull)
	}
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return "", fmt.Errorf("%w: its pod ended: %s", ErrLost, cause)
	}
	return known, nil
}

// classify tells what no other try would change from what an update or a reboot may cause for a while.
func classify(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) && cluster.DeniedByWebhook(err) {
		return fmt.Errorf("%w: %w", ErrPodRefused, err)
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}

func (c *podConn) read(ctx context.Context) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.cluster.Client.CoreV1().Pods(Namespace).Get(ctx, c.name, metav1.GetOptions{})
}

// Close implements Conn. A pod that it fails to delete ends by itself, and the rollout's end deletes it.
func (c *podConn) Close() {
	if c.name == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	_ = c.cluster.Client.CoreV1().Pods(Namespace).Delete(ctx, c.name, *metav1.NewDeleteOptions(0))
	c.name = ""
}

// Run implements Conn. If the pod is lost, it starts another and runs the script once more.
func (c *podConn) Run(ctx context.Context, script Script) (output string, err error) {
	for range 2 {
		if c.name == "" {
			if err := c.start(ctx); err != nil {
				return "", err
			}
		}
		if output, err = c.exec(ctx, script); !errors.Is(err, ErrLost) {
			break
		}
		c.Close()
	}
	return output, err
}

func (c *podConn) exec(ctx context.Context, script Script) (string, error) {
	executor, err := c.executor(append([]string{
		"nsenter", "-t", "1", "-m", "-u", "-i", "-n", "--", "/usr/bin/env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/root", "POOLWRIGHT_IN_POD=1",
		"/bin/sh", "-c", podWrapper, "poolwright", opening, closing, script.Text, "poolwright",
	}, script.Args...))
	if err != nil {
		return "", err
	}
	stream, end := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		c.watch(stream, end)
	}()
	var stdout, stderr lockedOutput
	err = executor.StreamWithContext(stream, remotecommand.StreamOptions{Stdin: bytes.NewReader(script.Input), Stdout: &stdout, Stderr: &stderr})
	end()
	<-watched
	_, output, began := strings.Cut(stdout.String(), opening)
	at := strings.LastIndex(output, closing)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case at >= 0:
		if status, _ := strconv.Atoi(output[at+len(closing):]); status != 0 { // The wrapper wrote a number.
			return output[:at], &ExitError{Code: status, Stderr: stderr.String()}
		}
		return output[:at], nil
	case !began && stderr.String() != "":
		return "", fmt.Errorf("%w: its pod cannot enter the host: %s", ErrLost, strings.TrimSpace(stderr.String()))
	case err != nil && strings.Contains(err.Error(), "is forbidden"):
		// The status of a refused upgrade reaches us only as text.
		return "", fmt.Errorf("%w: %w", ErrPodRefused, err)
	case err != nil:
		return "", classify(err)
	}
	return "", ErrLost
}

// watch ends a stream whose pod is gone. After a power cut nothing else would.
func (c *podConn) watch(ctx context.Context, end func()) {
	_ = wait.PollUntilContextCancel(ctx, 5*time.Second, false, func(ctx context.Context) (bool, error) {
		pod, err := c.read(ctx)
		return apierrors.IsNotFound(err) || err == nil && pod.Status.Phase != corev1.PodRunning, nil
	})
	end()
}

func (c *podConn) executor(command []string) (remotecommand.Executor, error) {
	address := c.cluster.Client.CoreV1().RESTClient().Post().Namespace(Namespace).Resource("pods").Name(c.name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: command, Stdin: true, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	websocket, err := remotecommand.NewWebSocketExecutor(c.cluster.Config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	// Servers before Kubernetes 1.30 speak only SPDY.
	spdy, err := remotecommand.NewSPDYExecutor(c.cluster.Config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// lockedOutput may still be written to after a stream was cancelled.
type lockedOutput struct {
	mu   sync.Mutex
	text Output
}

func (o *lockedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *lockedOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}
