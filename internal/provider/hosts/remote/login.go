package remote

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

var usualKeys = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// credentials returns the ways to log in, and a function that ends the talk with the agent.
func (d *Dialer) credentials(ctx context.Context, s *settings, password string) (methods []ssh.AuthMethod, done func()) {
	var held []ssh.Signer
	done = func() {}
	socket := s.get("identityagent")
	if len(s.all("identityagent")) == 0 || socket == "SSH_AUTH_SOCK" {
		socket = d.getenv("SSH_AUTH_SOCK")
	}
	// As for ssh, an agent that does not answer only means fewer keys.
	if conn, err := new(net.Dialer).DialContext(ctx, "unix", s.expand(socket)); err == nil {
		held, _ = agent.NewClient(conn).Signers()
		done = func() { conn.Close() }
	}
	files := s.all("identityfile")
	if len(files) == 0 {
		files = usualKeys
	}
	var signers []ssh.Signer
	for _, file := range files {
		signers = append(signers, signersOf(s.expand(file), held)...)
	}
	if s.get("identitiesonly") != "yes" {
		signers = append(signers, held...)
	}
	methods = []ssh.AuthMethod{ssh.PublicKeys(signers...)}
	if password != "" {
		methods = append(methods, ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	}
	return methods, done
}

// signersOf returns a key file's key, with its certificate first. A key under a passphrase comes from the agent.
func signersOf(file string, held []ssh.Signer) []ssh.Signer {
	text, _ := os.ReadFile(file) // A missing file is no key.
	signer, err := ssh.ParsePrivateKey(text)
	if err != nil {
		public := publicKeyIn(text)
		if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
			public = locked.PublicKey
		}
		i := slices.IndexFunc(held, func(s ssh.Signer) bool {
			return public != nil && bytes.Equal(s.PublicKey().Marshal(), public.Marshal())
		})
		if i < 0 {
			return nil
		}
		signer = held[i]
	}
	text, _ = os.ReadFile(file + "-cert.pub")
	if certificate, ok := publicKeyIn(text).(*ssh.Certificate); ok {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			return []ssh.Signer{certified, signer}
		}
	}
	return []ssh.Signer{signer}
}

func publicKeyIn(text []byte) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text) // It is nil for anything else.
	return key
}
