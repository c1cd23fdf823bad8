package hosts

import (
	"cmp"
	"context"
	"strings"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// texts reads a host's variables one after another, and keeps the first error.
type texts struct {
	vars inventory.Vars
	err  error
}

func (t *texts) get(names ...string) string {
	text, err := t.vars.Get(names...).Text()
	if err != nil {
		t.err = cmp.Or(t.err, err)
		return ""
	}
	return text
}

// targetOf takes the longer of two aliases first, as Ansible does.
func targetOf(host *inventory.Host) (remote.Target, error) {
	t := texts{vars: host.Vars()}
	target := remote.Target{
		Host:         cmp.Or(t.get("ansible_ssh_host", "ansible_host"), host.Name),
		Port:         t.get("ansible_ssh_port", "ansible_port"),
		User:         t.get("ansible_ssh_user", "ansible_user"),
		KeyFile:      t.get("ansible_ssh_private_key_file", "ansible_private_key_file"),
		Arguments:    t.get("ansible_ssh_args") + " " + t.get("ansible_ssh_common_args") + " " + t.get("ansible_ssh_extra_args"),
		Password:     t.get("ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
		SudoPassword: t.get("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"),
	}
	if way := t.get("ansible_connection"); way != "" && way != "smart" && !strings.HasSuffix(way, "ssh") && way != "paramiko" {
		return target, t.vars.Get("ansible_connection").Problemf("is %s for %s, which can be reached only over SSH; set it to ssh", way, host.Name)
	}
	return target, t.err
}

func login(ctx context.Context, dialer *remote.Dialer, host *inventory.Host) (*remote.Conn, error) {
	target, err := targetOf(host)
	if err != nil {
		return nil, err
	}
	return dialer.Dial(ctx, target)
}
