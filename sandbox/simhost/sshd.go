package simhost

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

func (h *Host) serve(listener net.Listener, key ssh.Signer) {
	admit := func(known bool) (*ssh.Permissions, error) {
		if !known {
			return nil, errors.New("refused")
		}
		return nil, nil
	}
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(h.State().Password == "" && bytes.Equal(offered.Marshal(), h.site.Keys.User.PublicKey().Marshal()))
		},
		PasswordCallback: func(_ ssh.ConnMetadata, offered []byte) (*ssh.Permissions, error) {
			return admit(len(offered) > 0 && string(offered) == h.State().Password)
		},
	}
	config.AddHostKey(key)
	for {
		wire, err := listener.Accept()
		if err != nil {
			return
		}
		h.site.work.Go(func() {
			defer wire.Close()
			defer context.AfterFunc(h.site.life, func() { wire.Close() })()
			conn, channels, requests, err := ssh.NewServerConn(wire, config)
			if err != nil {
				return
			}
			go ssh.DiscardRequests(requests)
			for offer := range channels {
				if offer.ChannelType() == "session" {
					h.site.work.Go(func() { h.session(conn, offer) })
				} else {
					h.site.work.Go(func() { h.forward(offer) })
				}
			}
		})
	}
}

// session, like forward, leaves it to the client to notice a write that failed.
func (h *Host) session(conn *ssh.ServerConn, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		_ = request.Reply(true, nil)
		var exec struct{ Command string }
		if request.Type != "exec" || ssh.Unmarshal(request.Payload, &exec) != nil {
			continue
		}
		var fault *Fault
		var stdin io.Reader = channel
		// The session that only holds a connection open is part of the login.
		if !strings.HasSuffix(exec.Command, "; cat") {
			// Ansible never closes the input of its commands.
			var input []byte
			if strings.Contains(exec.Command, "--poolwright--") {
				input, _ = io.ReadAll(channel) // What came before an error is the input.
				stdin = bytes.NewReader(input)
			}
			fault = h.site.admit(Call{h.Name, exec.Command, string(input)})
		}
		var status uint32
		if fault == nil || fault.LoseReply {
			status = uint32(process{h, conn.User(), stdin, channel, channel.Stderr(), h.State().Environment}.interpret(h.site.life, exec.Command, nil))
		}
		if fault == nil {
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{status}))
			return
		}
		if fault.OnHit != nil {
			fault.OnHit()
		}
		conn.Close()
		return
	}
}

// forward leads to another of the site's hosts. Any other address is the API, which only shakes hands.
func (h *Host) forward(offer ssh.NewChannel) {
	var to struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	if ssh.Unmarshal(offer.ExtraData(), &to) != nil || h.State().NoRoute {
		_ = offer.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}
	near, far := net.Pipe()
	if slices.ContainsFunc(h.site.Hosts(), func(other *Host) bool { return other.Port == int(to.Port) }) {
		h.site.admit(Call{Host: h.Name, Command: "jump"})
		var err error
		if near, err = new(net.Dialer).DialContext(h.site.life, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(to.Port)))); err != nil {
			return
		}
	} else if ca, err := authority(); err == nil {
		h.site.work.Go(func() {
			_ = tls.Server(far, &tls.Config{Certificates: []tls.Certificate{ca.Certificate}, MinVersion: tls.VersionTLS12}).HandshakeContext(h.site.life)
		})
	}
	defer near.Close()
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(channel, near)
		channel.Close()
	}()
	_, _ = io.Copy(near, channel)
}
