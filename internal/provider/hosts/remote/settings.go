package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/shell"
)

// settings are what ssh -G says of a host, by their lower-case names. Of a list, only the last item is kept.
type settings map[string]string

func resolve(ctx context.Context, host string, args []string) (settings, error) {
	var stderr shell.Output
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat([]string{"-G"}, args, []string{"-T", "--", host})...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("ssh is not on the PATH; install the OpenSSH client")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fmt.Errorf("ssh -G %s: %s; correct the SSH config or the inventory's SSH arguments", host, cmp.Or(lastLines(stderr), err.Error()))
	}
	s := settings{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		s[name] = value
	}
	return s, nil
}

func (s settings) address() string { return net.JoinHostPort(s["hostname"], s["port"]) }

func (s settings) proxied() bool { return s["proxyjump"] != "" || s["proxycommand"] != "" }

// overrides returns the options that make a login fit for scripts, whatever the config says.
func (s settings) overrides(withPassword bool) []string {
	options := []string{"LogLevel=INFO", "ClearAllForwardings=yes", "PermitLocalCommand=no", "ControlPersist=no", "BatchMode=yes"}
	if withPassword {
		options = append(options[:len(options)-1], "BatchMode=no", "NumberOfPasswordPrompts=1")
	}
	// "no" is not honoured, as the host is about to be handed the cluster's credentials.
	if s["stricthostkeychecking"] != "accept-new" {
		options = append(options, "StrictHostKeyChecking=yes")
	}
	if s["connecttimeout"] == "none" {
		options = append(options, "ConnectTimeout=15")
	}
	if s["serveraliveinterval"] == "0" {
		options = append(options, "ServerAliveInterval=20")
	}
	// An ssh that does not list one of these may not know it.
	for _, option := range []string{"remotecommand=none", "sessiontype=default", "stdinnull=no", "forkafterauthentication=no"} {
		if name, _, _ := strings.Cut(option, "="); s[name] != "" {
			options = append(options, option)
		}
	}
	var args []string
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return args
}
