package remote

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/google/shlex"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// verifyHostKey makes config accept only the key that known_hosts has. StrictHostKeyChecking=no is
// not honoured, as the host is about to be handed the cluster's credentials.
func (s *settings) verifyHostKey(config *ssh.ClientConfig) error {
	files := s.files("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2")
	ownFile := files[0]
	files = slices.DeleteFunc(append(files, s.files("globalknownhostsfile", "/etc/ssh/ssh_known_hosts")...), func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
	known, err := knownhosts.NewDB(files...)
	if err != nil {
		return fmt.Errorf("%w; correct that line", err)
	}
	name := s.address()
	if alias := s.get("hostkeyalias"); alias != "" {
		name = net.JoinHostPort(alias, "22")
	}
	name = strings.ToLower(name)
	config.HostKeyAlgorithms = known.HostKeyAlgorithms(name)
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		// Behind a jump host the peer's address means nothing, so only the name counts.
		err := known.HostKeyCallback()(name, &net.TCPAddr{IP: net.IPv4zero}, key)
		switch {
		case knownhosts.IsHostKeyChanged(err):
			return hostKeyError(fmt.Sprintf("its host key %s is not the one in known_hosts; if the machine was reinstalled, run ssh-keygen -R %s", ssh.FingerprintSHA256(key), Quote(knownhosts.Normalize(name))))
		case knownhosts.IsHostUnknown(err) && s.get("stricthostkeychecking") == "accept-new":
			return remember(ownFile, name, key)
		case knownhosts.IsHostUnknown(err):
			return hostKeyError(fmt.Sprintf("its host key %s is not in %s; connect once with ssh and compare the key, or set StrictHostKeyChecking=accept-new", ssh.FingerprintSHA256(key), ownFile))
		}
		return err
	}
	return nil
}

type hostKeyError string

func (e hostKeyError) Error() string { return string(e) }

func (s *settings) files(setting, usual string) []string {
	files, err := shlex.Split(strings.ReplaceAll(cmp.Or(s.get(setting), usual), `\`, `\\`))
	if err != nil || len(files) == 0 {
		files = []string{s.get(setting)}
	}
	for i, file := range files {
		files[i] = s.expand(file)
	}
	return files
}

func remember(file, name string, key ssh.PublicKey) error {
	line := knownhosts.Line([]string{name}, key)
	if known, _ := os.ReadFile(file); len(known) > 0 && known[len(known)-1] != '\n' {
		line = "\n" + line
	}
	f, err := os.OpenFile(file, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, line)
	return cmp.Or(err, f.Close())
}
