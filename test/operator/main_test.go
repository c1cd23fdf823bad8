// Package operator_test runs the built operator, with the rights of deploy/install.yaml, and steers
// it with kubectl.
package operator_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/test/rig"
)

const (
	system   = "poolwright-system"
	examples = "../../examples/"
	// patience ends a test that would hang.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// These tests mostly wait.
	if flag.Set("test.parallel", fmt.Sprint(controlplane.PrivatePlanes)) != nil {
		os.Exit(2)
	}
	controlplane.Main(m)
}

// desk is a namespace of a cluster in which the operator is installed.
type desk struct {
	rig.Rig
	home      *controlplane.Plane
	namespace string
	// env is the operator's own. Its endpoints lead to a server that no call may reach.
	env []string
}

var (
	desks     atomic.Int32
	installed sync.Once
)

// newDesk shares its cluster, which is also the management cluster of every HyperShift rig.
func newDesk(t testing.TB) *desk {
	t.Helper()
	schema := hypershift.Schema{Upstream: rig.Upstream()}
	d := deskAt(t, controlplane.Kept(t, fmt.Sprint(schema), schema.Install), fmt.Sprintf("desk%d", desks.Add(1)))
	installed.Do(d.install)
	d.kubectl("create namespace", d.namespace)
	return d
}

func deskAt(t testing.TB, home *controlplane.Plane, namespace string) *desk {
	nowhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the operator called %s with its own identity", r.URL.Path)
	}))
	t.Cleanup(nowhere.Close)
	d := &desk{Rig: rig.Rig{T: t}, home: home, namespace: namespace, env: []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}}
	for _, name := range []string{"IBMCLOUD_IAM_API_ENDPOINT", "IBMCLOUD_CS_API_ENDPOINT", "IONOS_API_URL", "AWS_ENDPOINT_URL"} {
		d.env = append(d.env, name+"="+nowhere.URL)
	}
	return d
}

func (d *desk) install() {
	d.run("apply --server-side -f ../../deploy/install.yaml")
	d.run("wait --for condition=Established crd/pools.poolwright.dev crd/rollouts.poolwright.dev")
}

func (d *desk) try(words string, more ...string) (string, error) {
	args := slices.Concat([]string{"--kubeconfig", d.home.Kubeconfig, "--cache-dir", filepath.Join(d.home.Dir, "kubectl")}, rig.Line(words, more...))
	out, err := exec.CommandContext(d.T.Context(), d.home.Kubectl, args...).CombinedOutput()
	return string(out), err
}

func (d *desk) run(words string, more ...string) string {
	d.T.Helper()
	out, err := d.try(words, more...)
	if err != nil {
		d.T.Fatalf("kubectl %s %q: %v\n%s", words, more, err, out)
	}
	return out
}

func (d *desk) kubectl(words string, more ...string) string {
	d.T.Helper()
	return d.run("-n "+d.namespace+" "+words, more...)
}

// refused fails the test unless the API server refuses a change with a text.
func (d *desk) refused(text, words string, more ...string) {
	d.T.Helper()
	if out, err := d.try("-n "+d.namespace+" "+words, more...); err == nil || !strings.Contains(out, text) {
		d.T.Errorf("kubectl %s %q was not refused with %q:\n%s", words, more, text, out)
	}
}

func (d *desk) apply(name string, spec v1alpha1.PoolSpec) {
	d.T.Helper()
	d.kubectl("apply -f", d.PoolFile(name, spec))
}

func (d *desk) patch(name, spec string) {
	d.T.Helper()
	d.kubectl("patch pool "+name+" --type merge -p", `{"spec":`+spec+`}`)
}

// secret writes the default Secret from variables, and a kubeconfig's path if that is not empty.
func (d *desk) secret(variables []string, kubeconfig string) {
	d.T.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.DefaultSecret}, Data: map[string][]byte{}}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		secret.Data[name] = []byte(value)
	}
	if kubeconfig != "" {
		text, err := os.ReadFile(kubeconfig)
		d.Check(err)
		secret.Data["kubeconfig"] = text
	}
	secrets := d.home.Client.CoreV1().Secrets(d.namespace)
	_, err := secrets.Update(d.T.Context(), secret, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = secrets.Create(d.T.Context(), secret, metav1.CreateOptions{})
	}
	d.Check(err)
}

// ibm starts a stand-in cluster, and gives the desk its credentials.
func (d *desk) ibm(infrastructure ibmcloud.Provider, delays ibmcloud.Delays) *rig.IBM {
	d.T.Helper()
	w := rig.NewIBM(d.T.(*testing.T), controlplane.Private(d.T), infrastructure, ibmcloud.Config{Delays: delays})
	d.secret(w.Cloud.Env(), w.Plane.Kubeconfig)
	return w
}

// manage gives the operator the rights that the chart's hypershiftNamespaces and hypershiftControlPlanes do.
func (d *desk) manage(namespace, cluster string) {
	for role, in := range map[string]string{"poolwright-hypershift": namespace, "poolwright-machines": namespace + "-" + cluster} {
		d.run("create rolebinding "+role+" --clusterrole "+role+" --serviceaccount "+system+":poolwright -n", in)
	}
}

func (d *desk) pool(name string) (p v1alpha1.Pool, exists bool) {
	d.T.Helper()
	body, err := d.home.Client.Discovery().RESTClient().Get().SetHeader("Accept", "application/json").
		AbsPath("apis", v1alpha1.APIVersion, "namespaces", d.namespace, "pools", name).DoRaw(d.T.Context())
	if apierrors.IsNotFound(err) {
		return p, false
	}
	d.Check(err)
	d.Check(json.Unmarshal(body, &p))
	return p, true
}

// until waits for something to hold of a Pool whose status is about its present spec.
func (d *desk) until(name, what string, holds func(v1alpha1.PoolStatus) bool) v1alpha1.PoolStatus {
	d.T.Helper()
	var p v1alpha1.Pool
	err := wait.PollUntilContextTimeout(d.T.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		p, _ = d.pool(name)
		return p.Status.ObservedGeneration == p.Generation && holds(p.Status), nil
	})
	if err != nil {
		d.T.Fatalf("pool %s never showed %s:\n%+v", name, what, p.Status)
	}
	return p.Status
}

// await waits for a condition with a reason, whose message holds some texts.
func (d *desk) await(name, condition, reason string, texts ...string) v1alpha1.PoolStatus {
	d.T.Helper()
	return d.until(name, fmt.Sprint(condition, " ", reason, texts), func(s v1alpha1.PoolStatus) bool {
		c := meta.FindStatusCondition(s.Conditions, condition)
		return c != nil && c.Reason == reason && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(c.Message, text) })
	})
}

// ready waits as a user does, and checks the pool's size.
func (d *desk) ready(name string, nodes int32) {
	d.T.Helper()
	if out, err := d.try("wait --for condition=Ready --timeout "+patience.String()+" -n "+d.namespace, "pool/"+name); err != nil {
		p, _ := d.pool(name)
		d.T.Fatalf("%s%+v", out, p.Status)
	}
	if p, _ := d.pool(name); p.Status.Size != nodes || p.Status.Usable != nodes || !meta.IsStatusConditionTrue(p.Status.Conditions, "Synced") {
		d.T.Fatalf("pool %s is Ready with %+v, want %d nodes", name, p.Status, nodes)
	}
}

func (d *desk) delete(name string) {
	d.T.Helper()
	d.kubectl("delete --timeout "+patience.String()+" pool", name)
}

// process is a running operator.
type process struct {
	*exec.Cmd
	log, metrics, health string
}

// start runs an operator for the desk's namespace alone. Later flags win.
func (d *desk) start(flags ...string) *process {
	d.T.Helper()
	kubeconfig, err := d.home.KubeconfigOf(d.T.Context(), system, "poolwright")
	d.Check(err)
	p := &process{log: filepath.Join(d.T.TempDir(), "operator.log"), metrics: d.freeAddress(), health: d.freeAddress()}
	log, err := os.Create(p.log)
	d.Check(err)
	defer log.Close()
	p.Cmd = exec.CommandContext(d.T.Context(), controlplane.Poolwright(d.T), slices.Concat(rig.Line("operator --resync 2s --leader-elect=false",
		"--namespace", system, "--watch-namespaces", d.namespace, "--metrics-address", p.metrics, "--health-address", p.health), flags)...)
	// It has no home, as its pod has nowhere to write.
	p.Env, p.Stdout, p.Stderr = append(slices.Clone(d.env), "KUBECONFIG="+kubeconfig), log, log
	d.Check(p.Start())
	d.T.Cleanup(func() {
		_ = p.Wait() // the test's end has killed it
		said := p.said()
		if strings.Contains(said, "DATA RACE") || strings.Contains(said, "forbidden") {
			d.T.Error("the operator met a race, or lacked a right")
		}
		if d.T.Failed() {
			d.T.Logf("the operator's log:\n%s", said[max(len(said)-8000, 0):])
		}
	})
	return p
}

func (d *desk) freeAddress() string {
	listener, err := (&net.ListenConfig{}).Listen(d.T.Context(), "tcp", "127.0.0.1:0")
	d.Check(err)
	defer listener.Close()
	return listener.Addr().String()
}

func (p *process) said() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// get returns the body of a page that is served with 200, or "".
func (d *desk) get(address, path string) string {
	request, err := http.NewRequestWithContext(d.T.Context(), http.MethodGet, "http://"+address+path, nil)
	d.Check(err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return map[int]string{http.StatusOK: string(body)}[response.StatusCode]
}

// measures waits until the metrics hold a text. NS stands for the labels' namespace.
func (d *desk) measures(p *process, text string) {
	d.T.Helper()
	text = strings.ReplaceAll(text, "NS", `pool_namespace="`+d.namespace+`"`)
	err := wait.PollUntilContextTimeout(d.T.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		return strings.Contains(d.get(p.metrics, "/metrics"), text), nil
	})
	if err != nil {
		lines := slices.DeleteFunc(strings.Split(d.get(p.metrics, "/metrics"), "\n"), func(line string) bool { return !strings.HasPrefix(line, "poolwright") })
		d.T.Fatalf("the metrics never held %s:\n%s", text, strings.Join(lines, "\n"))
	}
}

// passes waits until the operator has read a cluster's pools some more times.
func passes(w *rig.IBM, count int) {
	w.T.Helper()
	readings := func() int {
		return len(slices.DeleteFunc(w.Cloud.Calls(), func(c ibmcloud.Call) bool { return !strings.HasSuffix(c.Path, "/getCluster") }))
	}
	before := readings()
	w.Eventually("further passes", func() bool { return readings() > before+count })
}
