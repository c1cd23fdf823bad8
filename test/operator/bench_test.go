package operator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/sandbox/hypershift"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
	"poolwright.dev/poolwright/sandbox/ionoscloud"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/test/rig"
)

const (
	defaultResync = 2 * time.Minute
	mostMegabytes = 300
)

// fleet is one cluster at each provider, each with its rate limit.
type fleet struct {
	*desk
	ibm    *ibmcloud.Cloud
	ionos  *rig.IONOS
	planes []*controlplane.Plane
}

// BenchmarkFiveHundredPools creates pools of one node, and then watches the operator rest for one period.
func BenchmarkFiveHundredPools(b *testing.B) {
	f := newFleet(b)
	operator := f.start("--resync", defaultResync.String())
	var files []string
	add := func(provider string, count int, spec v1alpha1.PoolSpec) {
		for i := range count {
			text, err := os.ReadFile(f.PoolFile(fmt.Sprintf("%s-%d", provider, i), spec))
			f.Check(err)
			files = append(files, string(text))
		}
	}
	one := new(int32(1))
	add("ibm", 200, v1alpha1.PoolSpec{Size: one, IBM: &v1alpha1.IBMPool{Cluster: "prod", Flavor: "bx2.4x16", Zones: []v1alpha1.IBMZone{{Name: "us-south-1"}}}})
	add("ionos", 150, f.ionos.Spec(1))
	add("aws", 150, v1alpha1.PoolSpec{Size: one, Context: "management", HyperShift: &v1alpha1.HyperShiftPool{Cluster: "ml", Namespace: "fleet"}})
	began := time.Now()
	f.kubectl("create -f", f.File(strings.Join(files, "---\n")))
	f.Check(wait.PollUntilContextTimeout(b.Context(), 3*time.Second, 20*time.Minute, false, func(context.Context) (bool, error) { return f.countReady() == len(files), nil }))
	b.ReportMetric(time.Since(began).Seconds(), "s-to-converge")
	b.ReportMetric(float64(f.throttled()), "429s-converging")

	time.Sleep(10 * time.Second) // for the last Events
	f.rest(b)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", operator.Process.Pid))
	f.Check(err)
	kilobytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	f.Check(err)
	megabytes := float64(kilobytes) * 1024 / 1e6
	if b.ReportMetric(megabytes, "peak-MB"); megabytes > mostMegabytes || f.countReady() != len(files) {
		b.Errorf("it took %.0f MB, and %d pools are ready", megabytes, f.countReady())
	}
}

func newFleet(b *testing.B) *fleet {
	f := &fleet{desk: newDesk(b), planes: []*controlplane.Plane{controlplane.Private(b), controlplane.Private(b), controlplane.Private(b)}}
	f.ibm, _ = f.ibmCluster(ibmcloud.ClusterSpec{Name: "prod", Provider: ibmcloud.VPC, Kube: f.planes[0].Client},
		ibmcloud.PoolSpec{Name: "default", Flavor: "bx2.4x16", SizePerZone: 1, Zones: []string{"us-south-1"}})
	f.ionos = rig.NewIONOS(b, f.planes[1], ionoscloud.Config{PerMinute: 600, Burst: 300})
	cloud := ec2.Start(ec2.Config{})
	b.Cleanup(cloud.Close)
	cluster, err := hypershift.Start(b.Context(), hypershift.Config{Name: "ml", Namespace: "fleet", Management: f.home, Hosted: f.planes[2], EC2: cloud})
	f.Check(err)
	b.Cleanup(func() { f.Check(cluster.Close()) })
	f.secret(slices.Concat(f.ibm.Env(), f.ionos.Cloud.Env(), cloud.Env()), f.joinedKubeconfig())
	return f
}

// joinedKubeconfig has IBM's cluster as its current context, and the context "management".
func (f *fleet) joinedKubeconfig() string {
	joined, err := clientcmd.LoadFromFile(f.planes[0].Kubeconfig)
	f.Check(err)
	home, err := clientcmd.LoadFromFile(f.home.Kubeconfig)
	f.Check(err)
	joined.Clusters["management"], joined.AuthInfos["management"] = home.Clusters["sandbox"], home.AuthInfos["sandbox"]
	joined.Contexts["management"] = &clientcmdapi.Context{Cluster: "management", AuthInfo: "management"}
	path := f.File("")
	f.Check(clientcmd.WriteToFile(*joined, path))
	return path
}

func (f *fleet) countReady() int {
	body, err := f.home.Client.Discovery().RESTClient().Get().SetHeader("Accept", "application/json").
		AbsPath("apis", v1alpha1.APIVersion, "namespaces", f.namespace, "pools").DoRaw(f.T.Context())
	f.Check(err)
	var list v1alpha1.PoolList
	f.Check(json.Unmarshal(body, &list))
	return len(slices.DeleteFunc(list.Items, func(p v1alpha1.Pool) bool { return !updated(p.Status) || p.Status.Usable != 1 }))
}

func (f *fleet) throttled() int {
	return len(slices.DeleteFunc(f.ibm.Calls(), func(c ibmcloud.Call) bool { return c.Status != http.StatusTooManyRequests })) +
		len(slices.DeleteFunc(f.ionos.Cloud.Calls(), func(c ionoscloud.Call) bool { return c.Status != http.StatusTooManyRequests }))
}

func (f *fleet) rest(b *testing.B) {
	ibm, ionos, throttled := len(f.ibm.Calls()), len(f.ionos.Cloud.Calls()), f.throttled()
	var counts []func() (witness.Calls, error)
	for _, plane := range append(f.planes, f.home) {
		count, err := witness.Count(plane.AuditLog)
		f.Check(err)
		counts = append(counts, count)
	}
	time.Sleep(defaultResync)
	ibmCalls, ionosCalls := f.ibm.Calls()[ibm:], f.ionos.Cloud.Calls()[ionos:]
	b.ReportMetric(float64(len(ibmCalls))/defaultResync.Minutes(), "IBM-calls/min")
	b.ReportMetric(float64(len(ionosCalls))/defaultResync.Minutes(), "IONOS-calls/min")
	if slices.ContainsFunc(ibmCalls, ibmcloud.Call.Writes) || slices.ContainsFunc(ionosCalls, ionoscloud.Call.Writes) || f.throttled() > throttled {
		b.Errorf("at rest it wrote to a provider, or was throttled %d times", f.throttled()-throttled)
	}
	reads := 0
	for _, count := range counts {
		calls, err := count()
		f.Check(err)
		if reads += calls.Total(); len(writesIn(calls)) > 0 {
			b.Errorf("at rest it wrote %v", calls)
		}
	}
	b.ReportMetric(float64(reads)/defaultResync.Minutes(), "Kubernetes-calls/min")
}
