package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kevinburke/ssh_config"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const systemConfig = "/etc/ssh/ssh_config"

// settings are all that is known of the way to one machine.
type settings struct {
	alias, host, port, user string
	home                    string
	options                 options
	configs                 []*ssh_config.Config
}

func (d *Dialer) resolve(alias string, o options) (*settings, error) {
	s := &settings{alias: alias, host: alias, home: cmp.Or(d.getenv("HOME"), d.getenv("USERPROFILE")), options: o}
	files, named := []string{filepath.Join(s.home, ".ssh", "config"), systemConfig}, o[configFileOption] != nil
	if named {
		files = []string{s.expand(o[configFileOption][0])}
	}
	for _, file := range files {
		switch config, err := d.configs.get(file, func() (*ssh_config.Config, error) { return readConfig(file) }); {
		case err == nil:
			s.configs = append(s.configs, config)
		// Distributions ship Match lines that the parser lacks, and that set nothing needed here.
		case named || file != systemConfig && !errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("SSH config %s: %w; correct it, or name another with ansible_ssh_common_args=\"-F FILE\"", file, err)
		}
	}
	s.host = strings.ReplaceAll(cmp.Or(s.get("hostname"), alias), "%h", alias)
	s.port, s.user = cmp.Or(s.get("port"), "22"), cmp.Or(s.get("user"), localUser())
	// These reach a ProxyCommand's shell.
	if strings.ContainsAny(s.host+s.user+s.port, "'`\"$;&<>|(){} \t\r\n") || strings.HasPrefix(s.host, "-") || strings.HasPrefix(s.user, "-") {
		return nil, errors.New("the SSH host, port or user holds a character that none can have; correct the inventory")
	}
	return s, nil
}

func readConfig(file string) (*ssh_config.Config, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ssh_config.Decode(transform.NewReader(f, unicode.BOMOverride(transform.Nop)))
}

func localUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username[strings.LastIndex(u.Username, `\`)+1:]
	}
	return ""
}

func (s *settings) all(name string) []string {
	values := slices.Clone(s.options[name])
	for _, config := range s.configs {
		found, _ := config.GetAll(s.alias, name) // It fails only on a kind of line that Decode never makes.
		values = append(values, found...)
	}
	return values
}

func (s *settings) get(name string) string {
	if values := s.all(name); len(values) > 0 && !strings.EqualFold(values[0], "none") {
		return values[0]
	}
	return ""
}

func (s *settings) address() string { return net.JoinHostPort(s.host, s.port) }

func (s *settings) timeout() time.Duration {
	seconds, _ := strconv.Atoi(s.get("connecttimeout"))
	return time.Duration(cmp.Or(max(seconds, 0), 15)) * time.Second
}

// expand fills in a leading ~ and ssh's tokens.
func (s *settings) expand(text string) string {
	if rest, found := strings.CutPrefix(text, "~/"); found {
		text = "%d/" + rest
	}
	return strings.NewReplacer("%%", "%", "%d", s.home, "%h", s.host, "%n", s.alias, "%p", s.port, "%r", s.user, "%u", localUser()).Replace(text)
}
