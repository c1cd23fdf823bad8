package remote

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/shell"
)

func TestQuotedTextStaysTextInAShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("aé1 \t\n'\"\\$`!*?[]{}()<>|&;#~=-./:@"))).Draw(t, "text")
		if out, err := exec.CommandContext(ctx, "sh", "-c", "printf %s. "+shell.Quote(text)).Output(); err != nil || string(out) != text+"." {
			t.Fatalf("the shell read %q: %v", out, err)
		}
	})
}

func TestInventoryBeatsArgumentsWhichBeatTheConfig(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(config, []byte("Host w*\r\n  HostName %h.example.com\r\n  User config\r\n  Port 1\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for target, want := range map[Target]string{
		{Host: "w1"}: "config@w1.example.com:1",
		{Host: "w1", Arguments: `-C -p2 -o "User argument"`}:                    "argument@w1.example.com:2",
		{Host: "w1", Arguments: "-o Port=2 -l argument", Port: "3", User: "me"}: "me@w1.example.com:3",
		{Host: "2001:db8::1", Port: "22", User: "me"}:                           "me@[2001:db8::1]:22",
		{Host: "-oProxyCommand=x"}:                                              "none can have",
		{Host: "w1", Arguments: "-o ProxyCommand=ssh gate"}:                     "word 3 of the SSH arguments is no option",
		{Host: "w1", Arguments: "-Cp"}:                                          "lacks its value",
		{Host: "w1", Arguments: "-o Nonsense=1"}:                                "Bad configuration option",
	} {
		var s settings
		args, err := target.arguments()
		if err == nil {
			s, err = resolve(t.Context(), target.Host, append(args, "-F", config))
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && s["user"]+"@"+s.address() != want {
			t.Errorf("%+v: got %+v, %v; want %s", target, s, err, want)
		}
	}
}

// The prompts are those of OpenSSH's sshconnect.c and sshconnect2.c.
func TestPasswordGoesOnlyToItsOwnAccount(t *testing.T) {
	for prompt, want := range map[string][2]bool{
		"ops@w1's password: ":                                {true, true},
		"(ops@w1) Password: ":                                {true, true},
		"Password: ":                                         {true, false},
		"ops@gate's password: ":                              {},
		"(ops@w10) Password: ":                               {},
		"Enter passphrase for key 'password': ":              {},
		"The authenticity of host 'w1' can't be established": {},
	} {
		if got := [2]bool{asksForPassword(prompt, "ops@w1", true), asksForPassword(prompt, "ops@w1", false)}; got != want {
			t.Errorf("%q is answered directly and behind a jump host: %v", prompt, got)
		}
	}
}
