package simhost

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"poolwright.dev/poolwright/sandbox/machine"
)

const (
	usualPKI    = "/etc/kubernetes/pki"
	kubeletConf = "/etc/kubernetes/kubelet.conf"
	apiManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
)

type joinConfiguration struct {
	APIVersion, Kind, CACertPath string
	Discovery                    struct {
		BootstrapToken struct {
			APIServerEndpoint, Token string
			CACertHashes             []string
		}
	}
	NodeRegistration struct {
		Name, CRISocket       string
		Taints                []corev1.Taint
		KubeletExtraArgs      []struct{ Name, Value string }
		IgnorePreflightErrors []string
	}
	ControlPlane *struct {
		CertificateKey   string
		LocalAPIEndpoint struct{ AdvertiseAddress string }
	}
}

type clusterConfiguration struct {
	CertificatesDir string
	Etcd            struct{ External *struct{ CertFile string } }
}

func (s *Site) configuration(ctx context.Context) (clusterConfiguration, error) {
	config := clusterConfiguration{CertificatesDir: usualPKI}
	stored, err := s.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err != nil {
		return config, err
	}
	return config, yaml.Unmarshal([]byte(stored.Data["ClusterConfiguration"]), &config)
}

func (p process) kubeadm(ctx context.Context, args []string) error {
	config := []byte(p.State().Files[args[len(args)-1]])
	switch args[0] {
	case "join":
		return p.join(ctx, config)
	case "reset":
		return p.reset(ctx, cmp.Or(valueOf(args, "--cert-dir"), usualPKI), !slices.Contains(args, "remove-etcd-member"))
	case "init":
		var init struct{ CertificateKey string }
		if err := yaml.Unmarshal(config, &init); err != nil {
			return err
		}
		p.site.mu.Lock()
		p.site.certsKey = init.CertificateKey
		p.site.mu.Unlock()
		_, err := p.site.client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm-certs"}}, metav1.CreateOptions{})
		return err
	}
	return errors.New("unknown command")
}

func (p process) join(ctx context.Context, text []byte) error {
	var config joinConfiguration
	if err := yaml.UnmarshalStrict(text, &config); err != nil {
		return err
	}
	if _, joined := p.State().Files[kubeletConf]; joined {
		return errors.New("[ERROR FileAvailable--etc-kubernetes-kubelet.conf]: it already exists")
	}
	if err := p.discover(ctx, &config); err != nil {
		return err
	}
	// kubeadm writes the CA to caCertPath, and tells the kubelet to find it in certificatesDir.
	if stored, err := p.site.configuration(ctx); err != nil {
		return err
	} else if wanted := stored.CertificatesDir + "/ca.crt"; config.ControlPlane == nil && cmp.Or(config.CACertPath, usualPKI+"/ca.crt") != wanted {
		return errors.New("the kubelet is not running: unable to load client CA file " + wanted)
	}
	spec := machine.Spec{Name: config.NodeRegistration.Name, Taints: config.NodeRegistration.Taints}
	for _, arg := range config.NodeRegistration.KubeletExtraArgs {
		if arg.Name == "node-labels" {
			spec.Labels, _ = labels.ConvertSelectorToLabelsMap(arg.Value) // The API server judges them.
		}
	}
	for key := range spec.Labels {
		if strings.HasPrefix(key, "node-role.kubernetes.io/") {
			return errors.New("the kubelet is not running: unknown 'kubernetes.io' label in --node-labels")
		}
	}
	if config.ControlPlane != nil {
		if err := p.site.admitMaster(spec.Name, config.ControlPlane.CertificateKey); err != nil {
			return err
		}
	}
	time.Sleep(p.site.Delay)
	p.Edit(func(s *State) { s.Joins++ })
	return p.Join(ctx, spec, config.ControlPlane != nil)
}

func (p process) discover(ctx context.Context, config *joinConfiguration) error {
	discovery := config.Discovery.BootstrapToken
	ca, err := authority()
	if err != nil {
		return err
	}
	chain, err := cert.ParseCertsPEM(ca.pem)
	if err != nil || discovery.APIServerEndpoint != Endpoint || !slices.Contains(discovery.CACertHashes, fmt.Sprintf("sha256:%x", sha256.Sum256(chain[len(chain)-1].RawSubjectPublicKeyInfo))) {
		return errors.New("the cluster's CA is not pinned")
	}
	id, secret, _ := strings.Cut(discovery.Token, ".")
	stored, err := p.site.client.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, "bootstrap-token-"+id, metav1.GetOptions{})
	if err != nil {
		return err
	}
	info, err := p.site.client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if err != nil {
		return err
	}
	expiry, err := time.Parse(time.RFC3339, string(stored.Data["expiration"]))
	if err != nil || expiry.Before(time.Now()) || string(stored.Data["token-secret"]) != secret || info.Data["jws-kubeconfig-"+id] == "" {
		return fmt.Errorf("token %s is not valid", discovery.Token)
	}
	return nil
}

func (p process) startKubelet(ctx context.Context) error {
	if p.State().Node != "" {
		return nil
	}
	p.Edit(func(s *State) { s.Joins++ })
	return p.Join(ctx, machine.Spec{}, false)
}

func (p process) reset(ctx context.Context, pki string, leaveEtcd bool) error {
	node, address := p.State().Node, p.State().Address
	if err := p.noteUndrained(ctx); err != nil {
		return err
	}
	p.Edit(func(s *State) {
		if s.Node = ""; node != "" {
			s.Resets++
		}
		for _, file := range []string{pki + "/ca.crt", kubeletConf, apiManifest} {
			delete(s.Files, file)
		}
		if leaveEtcd {
			delete(s.Files, EtcdData)
		}
	})
	// Like kubeadm, it fails to remove its member without saying so, if it is told to.
	_, stays := p.State().Fails["leave etcd"]
	p.site.EditMembers(func(m *Member) bool {
		m.Healthy = m.Healthy && m.Address != address
		return m.Name != node || stays || !leaveEtcd
	})
	return nil
}

func (p process) reboot(ctx context.Context) error {
	id, node := rand.Text(), p.State().Node
	p.Edit(func(s *State) {
		s.Reboots, s.Files[bootID] = s.Reboots+1, id
		if delete(s.Files, RebootRequired); s.NeedsRestarting != nil {
			s.NeedsRestarting = new(0)
		}
	})
	time.Sleep(p.State().SilentFor)
	if err := machine.PowerOff(ctx, p.site.client, node); err != nil {
		return err
	}
	time.Sleep(p.site.Delay)
	return machine.Boot(ctx, p.site.client, node, func(n *corev1.Node) { n.Status.NodeInfo.BootID = id })
}

func (p process) noteUndrained(ctx context.Context) error {
	node := p.State().Node
	pods, err := p.site.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil || node == "" {
		return err
	}
	p.site.mu.Lock()
	defer p.site.mu.Unlock()
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner == nil || owner.Kind != "DaemonSet" {
			p.site.undrained = append(p.site.undrained, pod.Name)
		}
	}
	return nil
}
