package hosts

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// bypasses reports whether a Go program with this NO_PROXY reaches an endpoint directly.
func bypasses(noProxy, endpoint string) bool {
	config := httpproxy.Config{HTTPSProxy: "proxy.invalid", NoProxy: noProxy}
	proxy, err := config.ProxyFunc()(&url.URL{Scheme: "https", Host: endpoint})
	return err == nil && proxy == nil
}

// uncovered lists those of the Ready hosts' kubelets that would be called through a proxy.
func (s *Scaleup) uncovered(noProxy string, byAddress bool) string {
	var names []string
	for _, a := range only(s.Additions, func(a *Addition) bool { return a.Stage == Ready }) {
		name := a.Node
		if byAddress && len(a.facts.addresses) > 0 {
			name = cmp.Or(a.address, a.facts.addresses[0])
		}
		if !bypasses(noProxy, net.JoinHostPort(name, "10250")) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// adviseOnProxies says where the masters still need the new hosts in NO_PROXY. It logs in to none of them.
func (s *Scaleup) adviseOnProxies(ctx context.Context) {
	advise := func(missing, where, then string) {
		if missing != "" {
			s.Advice = append(s.Advice, fmt.Sprintf("add %s to %s%s", missing, where, then))
		}
	}
	switch s.Cluster.Kind {
	case OKD3:
		for _, host := range s.roster.established(masterGroups) {
			t := texts{vars: host.Vars()}
			if t.vars.Get("openshift_https_proxy", "openshift_http_proxy").IsSet() && t.get("openshift_https_proxy")+t.get("openshift_http_proxy") != "" {
				advise(s.uncovered(t.get("openshift_no_proxy"), false), "NO_PROXY in "+s.masterEnvironment()+" on "+host.Name, ", and restart its master services")
			}
		}
	case OKD4:
		var proxy struct {
			Status struct{ HTTPSProxy, NoProxy string }
		}
		if found, _ := s.Cluster.get(ctx, "/apis/config.openshift.io/v1/proxies/cluster", &proxy); found && proxy.Status.HTTPSProxy != "" {
			advise(s.uncovered(proxy.Status.NoProxy, true), "spec.noProxy of proxy/cluster", "")
		}
	case Kubeadm, Unknown:
		pods, err := s.Cluster.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=kube-apiserver"})
		if err != nil {
			return
		}
		for _, pod := range pods.Items {
			env := map[string]string{}
			for _, v := range pod.Spec.Containers[0].Env {
				env[strings.ToUpper(v.Name)] = v.Value
			}
			if env["HTTPS_PROXY"] != "" {
				advise(s.uncovered(env["NO_PROXY"], true), "NO_PROXY in /etc/kubernetes/manifests/kube-apiserver.yaml on "+pod.Spec.NodeName, ", or logs and exec will go through the proxy")
			}
		}
	}
}

func (s *Scaleup) masterEnvironment() string {
	if s.Cluster.minor() >= 10 {
		return "/etc/origin/master/master.env"
	}
	return "/etc/sysconfig/*-master*"
}
