package controlplane

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// auditPolicy logs one line for each call made through a kubeconfig that the
// plane hands out, and none for the plane's own traffic.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
- {level: Metadata, users: [admin]}
- {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

// selfSigned returns a certificate for loopback and its key, both as PEM.
func selfSigned() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "poolwright-sandbox"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM, err
}

func (p *Plane) writeKubeconfig(path, token string) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.Config.Host, CertificateAuthorityData: p.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// KubeconfigFor returns the path of a kubeconfig for the ServiceAccount
// default/user, which has only the given rights, in every namespace.
func (p *Plane) KubeconfigFor(ctx context.Context, user string, rules ...rbacv1.PolicyRule) (string, error) {
	accounts := p.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: user}}
	if _, err := accounts.Create(ctx, account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", fmt.Errorf("create user %s: %w", user, err)
	}
	if err := p.grant(ctx, user, rules); err != nil {
		return "", fmt.Errorf("grant rights to user %s: %w", user, err)
	}
	return p.KubeconfigOf(ctx, metav1.NamespaceDefault, user)
}

// KubeconfigOf returns the path of a new kubeconfig for a ServiceAccount that exists.
func (p *Plane) KubeconfigOf(ctx context.Context, namespace, account string) (string, error) {
	token, err := p.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("get a token for user %s: %w", account, err)
	}
	path := p.path("user-" + account + "-" + rand.Text() + ".kubeconfig")
	return path, p.writeKubeconfig(path, token.Status.Token)
}

func (p *Plane) grant(ctx context.Context, user string, rules []rbacv1.PolicyRule) error {
	// A right to nothing real, which shows when the authorizer has caught up.
	probe := rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: []string{"/" + rand.Text()}}
	meta := metav1.ObjectMeta{Name: "sandbox:" + user}
	// RBAC objects are created by an update, which also replaces earlier rights.
	role := &rbacv1.ClusterRole{ObjectMeta: meta, Rules: append([]rbacv1.PolicyRule{probe}, rules...)}
	if _, err := p.Client.RbacV1().ClusterRoles().Update(ctx, role, metav1.UpdateOptions{}); err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceDefault, Name: user}},
	}
	if _, err := p.Client.RbacV1().ClusterRoleBindings().Update(ctx, binding, metav1.UpdateOptions{}); err != nil {
		return err
	}
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:                  "system:serviceaccount:default:" + user,
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: probe.NonResourceURLs[0]},
	}}
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		answer, err := p.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	})
}
