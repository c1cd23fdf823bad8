// Package sshkeys gives a folder the .ssh of a user who knows the sandbox's hosts.
package sshkeys

import (
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Ring is a user's key and known hosts.
type Ring struct {
	User ssh.Signer
	// KeyFile and KnownHosts are paths in the home's .ssh.
	KeyFile, KnownHosts string
}

// NewRing makes the user's key.
func NewRing(home string) (*Ring, error) {
	r := &Ring{KeyFile: filepath.Join(home, ".ssh", "id_ed25519"), KnownHosts: filepath.Join(home, ".ssh", "known_hosts")}
	user, private, err := newKey()
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(r.KeyFile), 0o700)); err != nil {
		return nil, err
	}
	r.User = user
	return r, os.WriteFile(r.KeyFile, private, 0o600)
}

// NewHostKey makes the key of the host at an address, and lets the user know it.
func (r *Ring) NewHostKey(address string) (signer ssh.Signer, private []byte, err error) {
	if signer, private, err = newKey(); err != nil {
		return nil, nil, err
	}
	file, err := os.OpenFile(r.KnownHosts, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	_, err = fmt.Fprintln(file, knownhosts.Line([]string{address}, signer.PublicKey()))
	return signer, private, cmp.Or(err, file.Close())
}

func newKey() (ssh.Signer, []byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	return signer, pem.EncodeToMemory(block), err
}
