package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/shell"
)

// Etcd is the way to etcd from one master.
type Etcd struct {
	name string
	conn shell.Conn
	etcdAccess
}

// Patience is how long etcd may take to heal or to accept a change.
const Patience = 2 * time.Minute

// askEtcd calls etcd's JSON gateway from the master, so that no key leaves it.
func (e *Etcd) askEtcd(ctx context.Context, address string, request, reply any) error {
	const script = `curl --silent --show-error --noproxy '*' --max-time 5 "$@"`
	args := append(e.curlFlags(), "--url", address)
	if request != nil {
		body, err := json.Marshal(request)
		if err != nil {
			return err
		}
		args = append(args, "--data", string(body))
	}
	output, err := e.conn.Run(ctx, shell.Script{Text: script, Args: args})
	if err != nil {
		return fmt.Errorf("asking etcd from master %s: %w", e.name, err)
	}
	var refusal struct{ Message string }
	if json.Unmarshal([]byte(output), &refusal) != nil || refusal.Message != "" {
		return fmt.Errorf("etcd answered master %s: %s", e.name, cmp.Or(refusal.Message, strings.TrimSpace(output)))
	}
	return json.Unmarshal([]byte(output), reply)
}

// askAny tries one endpoint after another.
func (e *Etcd) askAny(ctx context.Context, path string, request, reply any) error {
	err := errors.New("the cluster's configuration names no endpoint of etcd")
	for _, endpoint := range e.endpoints {
		if err = e.askEtcd(ctx, strings.TrimSuffix(endpoint, "/")+path, request, reply); err == nil || errors.Is(err, shell.ErrLost) {
			break
		}
	}
	return err
}

const memberAPI = "/v3/cluster/member/"

// Member is one member of etcd.
type Member struct {
	ID, Name             string
	PeerURLs, ClientURLs []string
	IsLearner            bool
	Healthy              bool `json:"-"`
	// answered marks the member that gave the list.
	answered bool
}

// Members is a list of them.
type Members []Member

// Members lists the members, each with its health.
func (e *Etcd) Members(ctx context.Context) (Members, error) {
	var reply struct {
		Header struct {
			MemberID string `json:"member_id"`
		}
		Members Members
	}
	if err := e.askAny(ctx, memberAPI+"list", struct{}{}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Members) == 0 {
		return nil, fmt.Errorf("etcd named no members to master %s", e.name)
	}
	for i, member := range reply.Members {
		reply.Members[i].answered = member.ID == reply.Header.MemberID
		var health struct{ Health string }
		if len(member.ClientURLs) == 0 {
			continue
		}
		err := e.askEtcd(ctx, member.ClientURLs[0]+"/health", nil, &health)
		if errors.Is(err, shell.ErrLost) || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		reply.Members[i].Healthy = err == nil && health.Health == "true"
	}
	return reply.Members, nil
}

// MemberName asks the host's own member for its name, which need not be any of the host's. One that does
// not answer has no name here, and no vote to lose.
func (e *Etcd) MemberName(ctx context.Context) (string, error) {
	members, err := e.Members(ctx)
	if errors.Is(err, shell.ErrLost) || ctx.Err() != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	if i := slices.IndexFunc(members, func(member Member) bool { return member.answered }); i >= 0 {
		return members[i].Name, nil
	}
	return "", nil
}

// Trouble says what to wait for until all members are healthy, but for those of some machines.
func (e *Etcd) Trouble(ctx context.Context, except MachineNames) (waiting string, _ error) {
	members, err := e.Members(ctx)
	switch _, others := members.Split(except); {
	case errors.Is(err, shell.ErrLost):
		return "", err
	case err != nil:
		return fmt.Sprintf("etcd to answer (%v)", err), nil
	case others.Ailing() != "":
		return "etcd to be healthy on " + others.Ailing(), nil
	}
	return "", nil
}

// Expel returns once etcd lists no member of a machine. etcd refuses a change for some seconds after another.
func (e *Etcd) Expel(ctx context.Context, its MachineNames, show func(string)) error {
	return pool.Await(ctx, Patience, show, func() (string, error) {
		members, err := e.Members(ctx)
		own, _ := members.Split(its)
		if err == nil && len(own) == 0 {
			return "", nil
		}
		if err == nil {
			err = e.askAny(ctx, memberAPI+"remove", struct{ ID string }{own[0].ID}, new(struct{}))
		}
		if errors.Is(err, shell.ErrLost) {
			return "", err
		} else if err != nil {
			return fmt.Sprintf("etcd to drop the member (%v)", err), nil
		}
		return "etcd to drop the member", nil
	})
}

// MachineNames holds a machine's node name and addresses. A member that never started has only an address.
type MachineNames []string

// Serves reports whether a URL leads to the machine.
func (names MachineNames) Serves(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && names.Has(parsed.Hostname())
}

// Has reports whether a name or an address is the machine's.
func (names MachineNames) Has(name string) bool {
	return slices.ContainsFunc(names, func(own string) bool { return sameName(own, name) })
}

// Split returns the members of a machine, and the rest.
func (members Members) Split(names MachineNames) (own, others Members) {
	for _, member := range members {
		if member.Name != "" && slices.Contains(names, member.Name) || slices.ContainsFunc(member.PeerURLs, names.Serves) {
			own = append(own, member)
		} else {
			others = append(others, member)
		}
	}
	return own, others
}

// Ailing names the members that are not healthy voters.
func (members Members) Ailing() string {
	var names []string
	for _, member := range members {
		if !member.Healthy || member.IsLearner {
			names = append(names, cmp.Or(member.Name, strings.Join(member.PeerURLs, " ")))
		}
	}
	return strings.Join(names, ", ")
}

// Votes counts the voters.
func (members Members) Votes() (healthy, all int) {
	for _, member := range members {
		if member.IsLearner {
			continue
		}
		if all++; member.Healthy {
			healthy++
		}
	}
	return healthy, all
}

// Without returns the members that stay when a machine leaves, or why it must not.
func (members Members) Without(names MachineNames) (Members, error) {
	own, others := members.Split(names)
	if healthy, all := others.Votes(); len(own) > 0 && healthy <= all/2 {
		remedy := "add another master first"
		if all > 0 {
			remedy = "first mend or remove " + others.Ailing()
		}
		return nil, fmt.Errorf("etcd would be left with %d of %d members healthy, which is no quorum; %s", healthy, all, remedy)
	}
	return others, nil
}

func sameName(a, b string) bool {
	if ip, err := netip.ParseAddr(a); err == nil {
		other, err := netip.ParseAddr(b)
		return err == nil && ip == other
	}
	return strings.EqualFold(a, b)
}
