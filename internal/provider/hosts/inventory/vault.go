package inventory

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
)

// Vault holds the passwords of Ansible Vault. A nil Vault has none.
type Vault struct {
	passwords []string
	// opened spares each host of a group the 10,000 rounds for the group's one value.
	opened pool.Cache[vaulted, string]
}

// OpenVault reads password files. One that is executable is run, and prints the password.
func OpenVault(ctx context.Context, files ...string) (*Vault, error) {
	v := &Vault{}
	for _, file := range files {
		stored, err := readFile(file)
		if err == nil && bytes.HasPrefix(stored, []byte("#!")) && isExecutable(file) {
			stored, err = runPasswordScript(ctx, file)
		}
		if err != nil {
			return nil, err
		}
		s, err := newSource(file, stored, nil)
		if err != nil {
			return nil, err
		}
		password := strings.TrimSpace(s.text)
		if password == "" {
			return nil, Position{File: file}.Problemf("the vault password is empty; put it on the first line")
		}
		v.passwords = append(v.passwords, password)
	}
	return v, nil
}

func isExecutable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode()&0o111 != 0
}

func runPasswordScript(ctx context.Context, file string) ([]byte, error) {
	path, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	out, err := exec.CommandContext(ctx, path).Output()
	if err != nil {
		return nil, Position{File: file}.Problemf("the password script failed (%v); run it by hand to see why", err)
	}
	return out, nil
}

func isSealed(text string) bool { return strings.HasPrefix(text, "$ANSIBLE_VAULT;") }

// seal is what it takes to encrypt a text again as it was.
type seal struct{ header, password string }

var errDamagedVault = errors.New("the encrypted text is damaged; restore it, or encrypt it again with ansible-vault")

func (v *Vault) open(envelope string) (string, *seal, error) {
	lines := strings.Fields(envelope)
	if len(lines) < 2 || !isSealed(lines[0]) {
		return "", nil, errDamagedVault
	}
	if header := strings.Split(lines[0], ";"); len(header) < 3 || header[2] != "AES256" {
		return "", nil, errors.New("the vault's cipher is not AES256; renew it with ansible-vault rekey")
	}
	if v == nil || len(v.passwords) == 0 {
		return "", nil, errors.New("this is encrypted with Ansible Vault; pass --vault-password-file, or set ANSIBLE_VAULT_PASSWORD_FILE")
	}
	body, err := hex.DecodeString(strings.Join(lines[1:], ""))
	parts := bytes.Fields(body)
	for i := 0; err == nil && i < len(parts); i++ {
		parts[i], err = hex.AppendDecode(nil, parts[i])
	}
	if err != nil || len(parts) != 3 {
		return "", nil, errDamagedVault
	}
	salt, signature, text := parts[0], parts[1], parts[2]
	for _, password := range v.passwords {
		stream, sign, err := deriveKeys(password, salt)
		if err != nil {
			return "", nil, err
		}
		if !hmac.Equal(sign(text), signature) {
			continue
		}
		stream.XORKeyStream(text, text)
		if padding := int(text[len(text)-1]); padding <= len(text) {
			return string(text[:len(text)-padding]), &seal{lines[0], password}, nil
		}
		return "", nil, errDamagedVault
	}
	return "", nil, errors.New("no vault password opens this; check --vault-password-file")
}

func (v *Vault) reveal(envelope vaulted) (string, error) {
	if v == nil {
		v = &Vault{}
	}
	return v.opened.Get(envelope, func() (string, error) {
		text, _, err := v.open(string(envelope))
		return text, err
	})
}

func (s *seal) close(text string) ([]byte, error) {
	salt := make([]byte, 32)
	rand.Read(salt)
	stream, sign, err := deriveKeys(s.password, salt)
	if err != nil {
		return nil, err
	}
	padding := aes.BlockSize - len(text)%aes.BlockSize
	data := append([]byte(text), bytes.Repeat([]byte{byte(padding)}, padding)...)
	stream.XORKeyStream(data, data)
	body := hex.EncodeToString(salt) + "\n" + hex.EncodeToString(sign(data)) + "\n" + hex.EncodeToString(data)
	envelope := []byte(s.header + "\n")
	for line := range slices.Chunk(hex.AppendEncode(nil, []byte(body)), 80) {
		envelope = append(append(envelope, line...), '\n')
	}
	return envelope, nil
}

func deriveKeys(password string, salt []byte) (stream cipher.Stream, sign func([]byte) []byte, err error) {
	keys, err := pbkdf2.Key(sha256.New, password, salt, 10_000, 32+32+aes.BlockSize)
	if err != nil {
		return nil, nil, err
	}
	block, err := aes.NewCipher(keys[:32])
	if err != nil {
		return nil, nil, err
	}
	return cipher.NewCTR(block, keys[64:]), func(data []byte) []byte {
		mac := hmac.New(sha256.New, keys[32:64])
		mac.Write(data)
		return mac.Sum(nil)
	}, nil
}
