package hosts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/provider/hosts/inventory"
	"poolwright.dev/poolwright/internal/provider/hosts/remote"
)

// master is a login on an established control-plane host, for certificates and etcd.
type master struct {
	name    string
	conn    *remote.Conn
	kubeadm *kubeadmCluster
}

// openMaster logs in to the first of the inventory's masters that answers, but none of except.
func (r *Roster) openMaster(ctx context.Context, c *Cluster, dialer *remote.Dialer, except ...string) (*master, error) {
	nodes := c.nodesOf(r.Hosts)
	candidates := slices.DeleteFunc(slices.Clone(r.Hosts), func(h *inventory.Host) bool {
		node := nodes[h.Name]
		return node == nil || !isControlPlane(node) || isJoining(node) || slices.Contains(except, h.Name)
	})
	err := fmt.Errorf("%s lists no other control-plane host of cluster %s; add one to [%s]", r.File, c.Name, r.destination(newMasters))
	for _, host := range candidates {
		var conn *remote.Conn
		if conn, err = login(ctx, dialer, host); err == nil {
			return &master{host.Name, conn, c.kubeadm}, nil
		}
		err = fmt.Errorf("master %s: %w", host.Name, err)
	}
	return nil, err
}

// askEtcd calls etcd's JSON gateway from the master, so that no key leaves it.
func (m *master) askEtcd(ctx context.Context, address string, request, reply any) error {
	const script = `pki=$1/etcd; shift
curl --silent --show-error --noproxy '*' --max-time 5 --cacert "$pki/ca.crt" --cert "$pki/healthcheck-client.crt" --key "$pki/healthcheck-client.key" "$@"`
	args := []string{cmp.Or(m.kubeadm.settings.CertificatesDir, "/etc/kubernetes/pki"), "--url", address}
	if request != nil {
		body, err := json.Marshal(request)
		if err != nil {
			return err
		}
		args = append(args, "--data", string(body))
	}
	output, err := m.conn.Run(ctx, remote.Script{Text: script, Args: args})
	if err != nil {
		return fmt.Errorf("asking etcd from master %s: %w", m.name, err)
	}
	var refusal struct{ Message string }
	if json.Unmarshal([]byte(output), &refusal) != nil || refusal.Message != "" {
		return fmt.Errorf("etcd answered master %s: %s", m.name, cmp.Or(refusal.Message, strings.TrimSpace(output)))
	}
	return json.Unmarshal([]byte(output), reply)
}

const localEtcd = "https://127.0.0.1:2379/v3/cluster/member/"

type etcdMember struct {
	ID, Name             string
	PeerURLs, ClientURLs []string
	IsLearner            bool
	healthy              bool
}

type etcdMembers []etcdMember

func (m *master) etcdMembers(ctx context.Context) (etcdMembers, error) {
	var reply struct{ Members etcdMembers }
	if err := m.askEtcd(ctx, localEtcd+"list", object{}, &reply); err != nil {
		return nil, err
	}
	for i, member := range reply.Members {
		var health struct{ Health string }
		if len(member.ClientURLs) == 0 {
			continue
		}
		err := m.askEtcd(ctx, member.ClientURLs[0]+"/health", nil, &health)
		if errors.Is(err, remote.ErrLost) || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		reply.Members[i].healthy = err == nil && health.Health == "true"
	}
	return reply.Members, nil
}

// etcdTrouble says what to wait for until all members are healthy, but for those of some machines.
func (m *master) etcdTrouble(ctx context.Context, except machineNames) (waiting string, _ error) {
	members, err := m.etcdMembers(ctx)
	switch _, others := members.split(except); {
	case errors.Is(err, remote.ErrLost):
		return "", err
	case err != nil:
		return fmt.Sprintf("etcd to answer (%v)", err), nil
	case others.ailing() != "":
		return "etcd to be healthy on " + others.ailing(), nil
	}
	return "", nil
}

// expel returns once etcd lists no member of a machine. etcd refuses a change for some seconds after another.
func (m *master) expel(ctx context.Context, its machineNames, show func(string)) error {
	return await(ctx, etcdPatience, show, func() (string, error) {
		members, err := m.etcdMembers(ctx)
		own, _ := members.split(its)
		if err == nil && len(own) == 0 {
			return "", nil
		}
		if err == nil {
			err = m.askEtcd(ctx, localEtcd+"remove", object{"ID": own[0].ID}, new(struct{}))
		}
		if errors.Is(err, remote.ErrLost) {
			return "", err
		} else if err != nil {
			return fmt.Sprintf("etcd to drop the member (%v)", err), nil
		}
		return "etcd to drop the member", nil
	})
}

// machineNames holds a machine's node name and addresses. A member that never started has only an address.
type machineNames []string

func (members etcdMembers) split(names machineNames) (own, others etcdMembers) {
	for _, member := range members {
		if member.Name != "" && slices.Contains(names, member.Name) || slices.ContainsFunc(member.PeerURLs, func(peer string) bool {
			address, err := url.Parse(peer)
			return err == nil && slices.Contains(names, address.Hostname())
		}) {
			own = append(own, member)
		} else {
			others = append(others, member)
		}
	}
	return own, others
}

// ailing names the members that are not healthy voters.
func (members etcdMembers) ailing() string {
	var names []string
	for _, member := range members {
		if !member.healthy || member.IsLearner {
			names = append(names, cmp.Or(member.Name, strings.Join(member.PeerURLs, " ")))
		}
	}
	return strings.Join(names, ", ")
}

func (members etcdMembers) votes() (healthy, all int) {
	for _, member := range members {
		if member.IsLearner {
			continue
		}
		if all++; member.healthy {
			healthy++
		}
	}
	return healthy, all
}

// without returns the members that stay when a machine leaves, or why it must not.
func (members etcdMembers) without(names machineNames) (etcdMembers, error) {
	own, others := members.split(names)
	if healthy, all := others.votes(); len(own) > 0 && healthy <= all/2 {
		remedy := "add another master first"
		if all > 0 {
			remedy = "first mend or remove " + others.ailing()
		}
		return nil, fmt.Errorf("etcd would be left with %d of %d members healthy, which is no quorum; %s", healthy, all, remedy)
	}
	return others, nil
}
