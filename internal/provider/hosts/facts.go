package hosts

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/internal/hostupdate"
	"poolwright.dev/poolwright/internal/kubeadm"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/shell"
)

// stateFolder also holds the log of a join or a reset, and the mark of one that is unfinished.
const stateFolder = hostupdate.StateFolder

const (
	apiManifest    = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	etcdMemberData = "/var/lib/etcd/member"
)

// probeScript only reads. A fact that a host lacks is left empty.
const probeScript = shell.FactFunction + `fact time date +%s
fact name uname -n
if [ "$1" = fqdn ]; then fact fqdn hostname -f; fi
fact machine cat /etc/machine-id
fact addresses hostname -I
fact swaps cat /proc/swaps
fact forwarding cat /proc/sys/net/ipv4/ip_forward
fact system cat /etc/os-release
fact kubeadm kubeadm version -o short
fact kubelet kubelet --version
fact sockets ls -d /run/containerd/containerd.sock /run/crio/crio.sock /run/cri-dockerd.sock
fact leftovers ls -d /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf "$2/ca.crt" ` + apiManifest + ` ` + etcdMemberData + ` /etc/origin/node/node-config.yaml
fact ca cat "$2/ca.crt"
fact joining cat ` + stateFolder + `/joining
fact etcd pgrep -x etcd
fact etcdctl grep -i etcdctl_ /etc/etcd.env
fact proxy grep -i _proxy= /etc/environment
echo; env | grep -i _proxy=
true`

// facts are what a host says of itself.
type facts struct {
	name, fqdn, machineID         string
	addresses, sockets, leftovers []string
	// ahead is how far its clock is at least ahead of ours, or behind if negative.
	ahead            time.Duration
	swaps, forwards  bool
	kubeadm, kubelet string
	// authority identifies the cluster whose CA it holds, and joining the one that it began to join.
	authority, joining string
	runsEtcd           bool
	// etcdctl holds the settings that kubespray leaves on a member for its clients.
	system, proxy, etcdctl map[string]string
}

func (c *Cluster) probe(ctx context.Context, conn *remote.Conn) (facts, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// Finding the FQDN can hang on DNS, so it is asked only where it names the node.
	fqdn := map[bool]string{true: "fqdn"}[c.Kind == OKD3 && c.minor() < 10]
	script := shell.Script{Text: probeScript, Args: []string{fqdn, c.kubeadm.CertificatesDir()}}
	asked := time.Now()
	output, err := conn.Run(ctx, script)
	if err != nil {
		return facts{}, fmt.Errorf("reading the host's facts: %w", err)
	}
	return parseFacts(output, asked, time.Now()), nil
}

func parseFacts(output string, asked, answered time.Time) facts {
	raw := shell.Facts(output)
	f := facts{
		name: strings.ToLower(raw["name"]), fqdn: strings.ToLower(raw["fqdn"]), machineID: raw["machine"],
		addresses: strings.Fields(raw["addresses"]), sockets: strings.Fields(raw["sockets"]), leftovers: strings.Fields(raw["leftovers"]),
		swaps: strings.Contains(raw["swaps"], "\n"), forwards: raw["forwarding"] != "0",
		kubeadm: raw["kubeadm"], kubelet: strings.TrimPrefix(raw["kubelet"], "Kubernetes "),
		joining: raw["joining"], system: shell.Assignments(raw["system"]), proxy: shell.Assignments(raw["proxy"]),
		runsEtcd: raw["etcd"] != "", etcdctl: shell.Assignments(raw["etcdctl"]),
	}
	if hashes := kubeadm.HashCAs([]byte(raw["ca"])); len(hashes) > 0 {
		f.authority = hashes[0]
	}
	// The clock was read at some time during the call, so a slow host is not blamed for it.
	if seconds, err := strconv.ParseInt(raw["time"], 10, 64); err == nil {
		clock := time.Unix(seconds, 0)
		f.ahead = max(clock.Sub(answered), 0) + min(clock.Sub(asked), 0)
	}
	return f
}

func (f facts) hasControlPlane() bool { return slices.Contains(f.leftovers, apiManifest) }

func isMachineOf(machineID string, node *corev1.Node) bool {
	id := node.Status.NodeInfo.MachineID
	return id == "" || id == machineID
}

// hasMachineIDOf is stricter than isMachineOf: both must state an id.
func (f facts) hasMachineIDOf(node corev1.Node) bool {
	return f.machineID != "" && node.Status.NodeInfo.MachineID == f.machineID
}

// exclusively makes a script wait for any that an earlier run left running on the host. In it, $state is
// the state folder, and logged runs a command so that it outlives the connection.
func exclusively(script shell.Script) shell.Script {
	const prelude = "state=" + stateFolder + `
logged() { "$@" >"$state/log" 2>&1 </dev/null || { code=$?; tail -n 12 "$state/log" >&2; exit "$code"; }; }
`
	return shell.Script{
		Text:  `mkdir -p -m 700 ` + stateFolder + ` && flock -o ` + stateFolder + `/lock sh -c "$@"`,
		Args:  append([]string{prelude + script.Text, "poolwright"}, script.Args...),
		Input: script.Input,
	}
}
