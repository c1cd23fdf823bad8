package hosts_test

import (
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

func TestHostKeysAreVerified(t *testing.T) {
	const more = "[new_nodes]\nw1 ansible_ssh_extra_args='-o StrictHostKeyChecking=no'\n"
	w := begin(t, more, "w1")
	w.Write(".ssh/known_hosts", "")
	w.scaleup(1, "w1: SSH to", "is not in "+w.Site.Keys.KnownHosts)
	_, _, err := w.Site.Keys.NewHostKey(fmt.Sprint("127.0.0.1:", w.Site.Host("w1").Port))
	w.Check(err)
	w.scaleup(1, "is not the one in known_hosts")
	w.List(strings.Replace(w.Listed(), "=no", "=accept-new", 1))
	w.scaleup(1, "is not the one in known_hosts")
	w.want("the hosts that were logged in to", "", w.touched(""))

	w.Write(".ssh/known_hosts", "# none yet\n")
	w.Must(0, w.Command("scaleup --dry-run"))
	w.List(rig.Founders + more)
	w.scaleup(0)
}

func TestSSHConfigGivesUsersAndJumpHosts(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\nw2 ansible_ssh_extra_args='-J outer,inner'\n", "w1", "w2", "outer", "inner", "gate")
	config, err := os.ReadFile(w.Site.SSHConfig())
	w.Check(err)
	w.Write(".ssh/config", strings.ReplaceAll("# ours\nHost w1\n  User ops\n  ProxyJump gate\nHost w2\n  User root\n"+string(config), "\n", "\r\n"))
	w.scaleup(0)
	w.want("the hosts that were jumped through", "gate inner outer", w.touched("jump"))
	w.want("the hosts where sudo ran", "w1", w.touched("sudo"))
}

// Each of these logs ssh itself in as deploy.
func TestWhateverSSHReachesIsReached(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\n", "w1")
	w.edit("w1", func(s *simhost.State) { s.NoSudo = true })
	config, err := os.ReadFile(w.Site.SSHConfig())
	w.Check(err)
	known, err := os.ReadFile(w.Site.Keys.KnownHosts)
	w.Check(err)
	w.Write(".ssh/known_hosts", "old.example.test 1024 35 1234567890123\n"+string(known))
	for _, head := range []string{
		"Host other\tw1\n User deploy\n",
		"Match host w1,other\n User deploy\n",
		"Host w1\n User deploy\nMatch final all\n ServerAliveInterval 30\n",
		"Match host w1 localuser nobody\n User wrong\nHost *\n User deploy\n",
		"Match originalhost w1 exec true\n User deploy\n",
		fmt.Sprintf("Include %q\n", w.Write(".ssh/with space", "User deploy\n")),
		"User deploy\nRemoteCommand tmux\nRequestTTY force\nLogLevel QUIET\nControlMaster auto\nControlPath " + w.Site.Dir + "/%h\n",
	} {
		w.Write(".ssh/config", head+string(config))
		w.scaleup(1, "user deploy cannot become root (deploy is not in the sudoers file.)")
	}
}

func TestUsersOwnMasterConnectionIsUsed(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	w := begin(t, "[new_nodes]\nw1 ansible_ssh_extra_args=-oControlPath="+socket+"\n", "w1")
	master := exec.CommandContext(t.Context(), "ssh", "-F", w.Site.SSHConfig(), "-M", "-N", "-S", socket, "w1")
	w.Check(master.Start())
	t.Cleanup(func() { _ = master.Wait() })
	w.Eventually("the socket", func() bool { _, err := os.Stat(socket); return err == nil })
	w.edit("w1", func(s *simhost.State) { s.Password = "a second factor" })
	w.scaleup(0)
}

func TestScriptThatExitsWith255IsNotRunAgain(t *testing.T) {
	w := begin(t, "")
	spec := w.Group("nodes")
	spec.Hosts.UpdateCommand = "apt-get -y upgrade; exit 255"
	w.Must(0, rig.Line("apply --yes -f", w.PoolFile("nodes", spec)))
	w.Must(1, rig.Line("roll --yes -f", w.PoolFile("nodes", spec)), "exited with status 255")
	w.want("the updates", 1, w.state("n1").Updates)
}

func TestKeyUnderAPassphraseComesFromTheAgent(t *testing.T) {
	w := begin(t, "", "w1")
	text, err := os.ReadFile(w.Site.Keys.KeyFile)
	w.Check(err)
	key, err := ssh.ParseRawPrivateKey(text)
	w.Check(err)
	ring := agent.NewKeyring()
	w.Check(ring.Add(agent.AddedKey{PrivateKey: key}))
	// PKCS #8 hides the public half too, so ssh finds the agent's key by the file beside it.
	w.Write(".ssh/id_ed25519", string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("never opened")})))
	w.Write(".ssh/id_ed25519.pub", string(ssh.MarshalAuthorizedKey(w.Site.Keys.User.PublicKey())))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(w.Site.Dir, "agent"))
	w.Check(err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(ring, conn) // It ends in an error when the client hangs up.
		}
	}()
	w.List(rig.Founders + "[new_nodes]\nw1\n")
	w.scaleup(1, "load the key into the agent")
	w.List(rig.Founders + "[new_nodes]\nw1 ansible_ssh_extra_args='-oIdentitiesOnly=yes -oIdentityAgent=" + listener.Addr().String() + "'")
	w.scaleup(0)
}

// expireTokens runs in a host's goroutine, and so cannot end the test.
func (w world) expireTokens() {
	secrets := w.Plane.Client.CoreV1().Secrets(metav1.NamespaceSystem)
	list, err := secrets.List(w.T.Context(), metav1.ListOptions{FieldSelector: "type=bootstrap.kubernetes.io/token"})
	for i := 0; err == nil && i < len(list.Items); i++ {
		_, err = secrets.Patch(w.T.Context(), list.Items[i].Name, types.MergePatchType, []byte(`{"stringData": {"expiration": "2020-01-01T00:00:00Z"}}`), metav1.PatchOptions{})
	}
	if err != nil {
		w.T.Error(err)
	}
}

func TestSecretsGoOverStdinAndAreNeverShown(t *testing.T) {
	w := begin(t, "[all:vars]\nansible_user=ops\n[new_masters]\nm2 ansible_password=hunter2 ansible_become_password=\"it's hunter3\"\n", "m2")
	w.edit("m2", func(s *simhost.State) { s.Password, s.SudoPassword = "hunter2", "it's hunter3" })
	// kubeadm quotes a token that it finds invalid.
	w.Site.Break(simhost.Fault{Hits: func(call simhost.Call) bool {
		if strings.Contains(call.Command, "kubeadm join") {
			w.expireTokens()
		}
		return false
	}})
	seen := w.Must(1, w.Command("scaleup --yes -o json"), ".[hidden] is not valid").String()
	w.Site.Break(simhost.Fault{})
	seen += w.Must(0, w.Command("scaleup --yes -o json")).String() + w.Must(0, w.Command("list -o json")).String()
	var commands []string
	for _, call := range w.Site.Calls() {
		commands = append(commands, call.Command)
	}
	seen += "\n" + strings.Join(commands, "\n")
	// A password, a token, or a certificate key.
	if secret := regexp.MustCompile(`hunter|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|[^:][0-9a-f]{64}`).FindString(seen); secret != "" {
		t.Errorf("%q is in the output or in a command", secret)
	}
	for path, text := range w.state("m2").Files {
		if strings.Contains(text, "certificateKey") {
			t.Errorf("%s is left on the host", path)
		}
	}
}

// Ansible's guide to Vault keeps the name in the clear, and the value in a file beside it.
func TestSudoPasswordComesFromAnotherVariable(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1 ansible_user=deploy\n", "w1")
	w.edit("w1", func(s *simhost.State) { s.SudoPassword = "not-a-real-one" })
	w.Write("host_vars/w1/vars.yml", "ansible_become_password: \"{{ vault_become_password }}\"\n")
	w.Write("host_vars/w1/vault.yml", "vault_become_password: not-a-real-one\n")
	w.scaleup(0)
}
