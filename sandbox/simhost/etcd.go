package simhost

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// Member is a member of the etcd that the masters seem to run.
type Member struct {
	Name, Address string
	Healthy       bool
	// Peer, if set, stands for the address in its peer URL.
	Peer string
}

func (m Member) id() string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(m.Address))) }

// Members returns etcd's members.
func (s *Site) Members() []Member { return read(s, &s.members) }

// AddMember adds one.
func (s *Site) AddMember(m Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members = append(s.members, m)
}

// EditMembers changes each member, and keeps those for which edit returns true.
func (s *Site) EditMembers(edit func(*Member) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kept []Member
	for _, m := range s.members {
		if edit(&m) {
			kept = append(kept, m)
		}
	}
	s.members = kept
}

func (s *Site) admitMaster(name, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(key) != 64 || key != s.certsKey:
		return errors.New("error decoding secret data with provided key")
	case slices.ContainsFunc(s.members, func(m Member) bool { return !m.Healthy || m.Name == name }):
		return errors.New("etcd cluster is not healthy")
	}
	return nil
}

// curl answers as etcd's JSON gateway does.
func (p process) curl(ctx context.Context, args []string) error {
	url, members, state := valueOf(args, "--url"), p.site.Members(), p.State()
	stored, err := p.site.configuration(ctx)
	if err != nil {
		return err
	}
	certificate := valueOf(args, "--cert")
	if _, has := state.Files[certificate]; !has && (stored.Etcd.External != nil || certificate != stored.CertificatesDir+"/etcd/healthcheck-client.crt") {
		return errors.New("(58) could not load PEM client certificate")
	}
	url = strings.Replace(url, "127.0.0.1", state.Address, 1)
	asked := slices.IndexFunc(members, func(m Member) bool { return m.Healthy && strings.HasPrefix(url, "https://"+m.Address+":2379/") })
	if asked < 0 {
		return errors.New("(7) Failed to connect")
	}
	// A member that never started is a learner, which has no vote.
	voters := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Name == "" })
	hasQuorum := 2*len(slices.DeleteFunc(slices.Clone(voters), func(m Member) bool { return !m.Healthy })) > len(voters)
	type listed struct {
		ID         string
		Name       string   `json:"name"`
		PeerURLs   []string `json:"peerURLs"`
		ClientURLs []string `json:"clientURLs"`
	}
	var reply struct {
		Header struct {
			MemberID string `json:"member_id"`
		} `json:"header"`
		Message string   `json:"message,omitempty"`
		Members []listed `json:"members,omitempty"`
		Health  string   `json:"health,omitempty"`
	}
	switch reply.Header.MemberID = members[asked].id(); {
	case strings.HasSuffix(url, "/v3/cluster/member/list"):
		for _, m := range members {
			reply.Members = append(reply.Members, listed{m.id(), m.Name, []string{"https://" + cmp.Or(m.Peer, m.Address) + ":2380"}, []string{"https://" + m.Address + ":2379"}})
		}
	case strings.HasSuffix(url, "/health"):
		reply.Health = strconv.FormatBool(hasQuorum)
	case !hasQuorum:
		reply.Message = "etcdserver: request timed out"
	case strings.HasSuffix(url, "/v3/cluster/member/remove"):
		p.site.EditMembers(func(m *Member) bool { return args[len(args)-1] != `{"ID":"`+m.id()+`"}` })
	}
	return json.NewEncoder(p.stdout).Encode(reply)
}
