package simhost

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// Member is a member of the etcd that the masters seem to run.
type Member struct {
	Name, Address string
	Healthy       bool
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
func (p process) curl(args []string) error {
	url, members := args[slices.Index(args, "--url")+1], p.site.Members()
	type listed struct {
		ID         string
		Name       string   `json:"name"`
		PeerURLs   []string `json:"peerURLs"`
		ClientURLs []string `json:"clientURLs"`
	}
	var reply struct {
		Members []listed `json:"members,omitempty"`
		Health  string   `json:"health,omitempty"`
	}
	switch {
	case strings.HasSuffix(url, "/v3/cluster/member/list"):
		for _, m := range members {
			reply.Members = append(reply.Members, listed{m.id(), m.Name, []string{"https://" + m.Address + ":2380"}, []string{"https://" + m.Address + ":2379"}})
		}
	case strings.HasSuffix(url, "/v3/cluster/member/remove"):
		p.site.EditMembers(func(m *Member) bool { return args[len(args)-1] != `{"ID":"`+m.id()+`"}` })
	case slices.ContainsFunc(members, func(m Member) bool { return m.Healthy && url == "https://"+m.Address+":2379/health" }):
		reply.Health = "true"
	default:
		return errors.New("(7) Failed to connect")
	}
	return json.NewEncoder(p.stdout).Encode(reply)
}
