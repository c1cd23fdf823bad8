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

// master is a login on an established control-plane or etcd host, for certificates and etcd.
type master struct {
	name string
	conn *remote.Conn
	etcd etcdAccess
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
			return &master{host.Name, conn, c.kubeadm.etcdAccess(facts{})}, nil
		}
		err = fmt.Errorf("master %s: %w", host.Name, err)
	}
	return nil, err
}

// askEtcd calls etcd's JSON gateway from the master, so that no key leaves it.
func (m *master) askEtcd(ctx context.Context, address string, request, reply any) error {
	const script = `curl --silent --show-error --noproxy '*' --max-time 5 "$@"`
	args := append(m.etcd.curlFlags(), "--url", address)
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

// askAny tries one endpoint after another.
func (m *master) askAny(ctx context.Context, path string, request, reply any) error {
	err := errors.New("the cluster's configuration names no endpoint of etcd")
	for _, endpoint := range m.etcd.endpoints {
		if err = m.askEtcd(ctx, strings.TrimSuffix(endpoint, "/")+path, request, reply); err == nil || errors.Is(err, remote.ErrLost) {
			break
		}
	}
	return err
}

const memberAPI = "/v3/cluster/member/"

type etcdMember struct {
	ID, Name             string
	PeerURLs, ClientURLs []string
	IsLearner            bool
	// answered marks the member that gave the list.
	healthy, answered bool
}

type etcdMembers []etcdMember

func (m *master) etcdMembers(ctx context.Context) (etcdMembers, error) {
	var reply struct {
		Header struct {
			MemberID string `json:"member_id"`
		}
		Members etcdMembers
	}
	if err := m.askAny(ctx, memberAPI+"list", object{}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Members) == 0 {
		return nil, fmt.Errorf("etcd named no members to master %s", m.name)
	}
	for i, member := range reply.Members {
		reply.Members[i].answered = member.ID == reply.Header.MemberID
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

// memberName asks the host's own member for its name, which need not be any of the host's. One that does
// not answer has no name here, and no vote to lose.
func (m *master) memberName(ctx context.Context) (string, error) {
	members, err := m.etcdMembers(ctx)
	if errors.Is(err, remote.ErrLost) || ctx.Err() != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	if i := slices.IndexFunc(members, func(member etcdMember) bool { return member.answered }); i >= 0 {
		return members[i].Name, nil
	}
	return "", nil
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
			err = m.askAny(ctx, memberAPI+"remove", object{"ID": own[0].ID}, new(struct{}))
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

// serves reports whether a URL leads to the machine.
func (names machineNames) serves(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && names.has(parsed.Hostname())
}

func (names machineNames) has(name string) bool {
	return slices.ContainsFunc(names, func(own string) bool { return sameName(own, name) })
}

func (members etcdMembers) split(names machineNames) (own, others etcdMembers) {
	for _, member := range members {
		if member.Name != "" && slices.Contains(names, member.Name) || slices.ContainsFunc(member.PeerURLs, names.serves) {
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
