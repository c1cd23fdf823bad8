package simhost

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// exec runs one of the host's programs, each of which knows only the flags that are sent to it today.
func (p process) exec(ctx context.Context, args []string) int {
	state, line := p.State(), strings.Join(args, " ")
	for words, complaint := range state.Fails {
		if strings.HasPrefix(line, words) || args[0] == "apt-get" && strings.HasPrefix("apt-get "+aptVerb(args), words) {
			return p.complain("%s", complaint)
		}
	}
	if answer := map[string]string{
		"uname -n": state.Hostname, "hostname -f": state.Hostname, "hostname -I": state.Address + " " + state.MoreAddresses,
		"date +%s": fmt.Sprint(time.Now().Add(state.Skew).Unix()), "id -u": map[bool]string{true: "0", false: "1000"}[p.user == "root"],
		"flock --version": "flock from util-linux 2.38.1", "kubeadm version -o short": state.Kubeadm, "kubelet --version": "Kubernetes " + state.Kubelet, "env": strings.Join(p.env, "\n") + "\n",
	}[line]; answer != "" {
		fmt.Fprintln(p.stdout, answer)
		return 0
	}
	switch args[0] {
	case "sh":
		if args[1] != "-c" {
			return p.interpret(ctx, state.Files[args[1]], args[2:])
		}
		return p.interpret(ctx, args[2], args[min(4, len(args)):])
	case "sudo":
		return p.sudo(ctx, args[1:])
	case "setsid":
		return p.exec(ctx, args[1:])
	case "sleep":
		pause, _ := time.ParseDuration(args[1] + "s") // A script gives a number.
		time.Sleep(pause)
		return 0
	case "which":
		return map[bool]int{false: 1}[args[1] == "systemctl" || args[1] == "needs-restarting" && state.NeedsRestarting != nil]
	case "wc":
		length, _ := io.Copy(io.Discard, p.stdin) // What came before an error is the input.
		fmt.Fprintln(p.stdout, length)
		return 0
	case "awk", "find", "dpkg", "dpkg-query", "sed":
		// These only find what the host does not have: new kernels, old jobs, and broken or installed packages.
		return 0
	case "needs-restarting":
		return *state.NeedsRestarting
	case "getent":
		return p.getent(args[len(args)-1])
	case "pgrep":
		return p.pgrepEtcd()
	case "cat", "tail", "grep", "ls":
		if args[0] == "grep" && args[1] == "-rlwF" {
			return p.search(args)
		}
		return p.show(args)
	}
	if p.user != "root" {
		return p.complain("%s: Permission denied", args[0])
	}
	return p.administer(ctx, args)
}

func (p process) administer(ctx context.Context, args []string) int {
	var err error
	switch line := strings.Join(args, " "); {
	case args[0] == "mkdir", args[0] == "sync", line == "systemctl enable kubelet":
	case args[0] == "rm":
		p.Edit(func(s *State) { delete(s.Files, args[len(args)-1]) })
	case args[0] == "flock":
		return p.flock(ctx, args[1:])
	case args[0] == "mv":
		p.Edit(func(s *State) {
			s.Files[args[2]] = s.Files[args[1]]
			delete(s.Files, args[1])
		})
	case args[0] == "kubeadm":
		err = p.kubeadm(ctx, args[1:])
	case args[0] == "curl":
		err = p.curl(ctx, args[1:])
	case args[0] == "apt-get":
		err = p.aptGet(ctx, args)
	case line == "systemctl reboot" && p.State().RebootsAfter > 0:
		p.site.work.Go(func() {
			time.Sleep(p.State().RebootsAfter)
			_ = p.reboot(ctx) // The Node then keeps its boot id, which the caller waits on.
		})
	case line == "systemctl reboot":
		err = p.reboot(ctx)
	case line == "reboot":
		// Going down, the host ends every process with SIGTERM.
		if err = p.reboot(ctx); err == nil {
			return 128 + 15
		}
	case line == "systemctl start kubelet":
		err = p.startKubelet(ctx)
	case line == "systemctl disable --now kubelet":
		err = p.reset(ctx, usualPKI, false)
	default:
		p.complain("sh: %s: not found", args[0])
		return 127
	}
	if err != nil {
		return p.complain("%s: %v", args[0], err)
	}
	return 0
}

// flock takes one of -o, -n and -w SECONDS, a file and a command.
func (p process) flock(ctx context.Context, args []string) int {
	var timeout <-chan time.Time
	switch args[0] {
	case "-n":
		timeout = time.After(0)
	case "-w":
		patience, _ := time.ParseDuration(args[1] + "s") // A script gives a number.
		timeout, args = time.After(patience), args[1:]
	}
	p.Edit(func(s *State) { s.Files[args[1]] = "" })
	stored, _ := p.locks.LoadOrStore(args[1], make(chan struct{}, 1))
	lock := stored.(chan struct{})
	select {
	case lock <- struct{}{}:
	default:
		select {
		case lock <- struct{}{}:
		case <-timeout:
			return 1
		}
	}
	defer func() { <-lock }()
	if args[2] == "true" {
		return 0
	}
	return p.exec(ctx, args[2:])
}

func (p process) sudo(ctx context.Context, args []string) int {
	state, given := p.State(), ""
	for next := make([]byte, 1); args[0] == "-k"; given += string(next) {
		if _, err := io.ReadFull(p.stdin, next); err != nil || next[0] == '\n' {
			break
		}
	}
	switch {
	case state.NoSudo:
		return p.complain("%s is not in the sudoers file.", p.user)
	case given != state.SudoPassword:
		return p.complain("sudo: a password is required")
	}
	p.user = "root"
	return p.exec(ctx, append([]string{"sh"}, args[slices.Index(args, "-c"):]...))
}

func (p process) show(args []string) (status int) {
	files := p.State().Files
	paths := args[map[string]int{"cat": 1, "ls": 2, "tail": 3, "grep": 3}[args[0]]:]
	if len(paths) == 0 {
		input, _ := io.ReadAll(p.stdin) // What came before an error is the input.
		files, paths = map[string]string{"-": string(input)}, []string{"-"}
	}
	for _, file := range paths {
		text, exists := files[file]
		if !exists {
			status = p.complain("%s: %s: No such file or directory", args[0], file)
		} else if args[0] == "ls" {
			text = file + "\n"
		}
		for line := range strings.Lines(text) {
			if args[0] != "grep" || strings.Contains(strings.ToLower(line), args[2]) {
				fmt.Fprint(p.stdout, line)
			}
		}
	}
	return status
}

// search is grep for the names of the files that hold a word. The word follows "-e", and the folders "--".
func (p process) search(args []string) int {
	status, word := 1, regexp.MustCompile(`\b`+regexp.QuoteMeta(valueOf(args, "-e"))+`\b`)
	for file, text := range p.State().Files {
		inside := slices.ContainsFunc(args[slices.Index(args, "--")+1:], func(folder string) bool { return strings.HasPrefix(file, folder+"/") })
		if inside && word.MatchString(text) && !slices.Contains(args, "--exclude="+path.Base(file)) {
			fmt.Fprintln(p.stdout, file)
			status = 0
		}
	}
	return status
}

func (p process) getent(name string) int {
	addresses := read(p.site, &p.site.endpoint)
	if !strings.HasPrefix(Endpoint, name+":") || len(addresses) == 0 {
		return 2
	}
	for _, address := range addresses {
		fmt.Fprintf(p.stdout, "%s STREAM %s\n%[1]s DGRAM\n%[1]s RAW\n", address, name)
	}
	return 0
}

func (p process) pgrepEtcd() int {
	if !slices.ContainsFunc(p.site.Members(), func(m Member) bool { return m.Healthy && m.Address == p.State().Address }) {
		return 1
	}
	fmt.Fprintln(p.stdout, "812")
	return 0
}

// valueOf returns the word after a flag, or "".
func valueOf(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}
