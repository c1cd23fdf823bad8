package remote

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestQuotedTextStaysTextInAShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("aé1 \t\n'\"\\$`!*?[]{}()<>|&;#~=-./:@"))).Draw(t, "text")
		if out, err := exec.CommandContext(ctx, "sh", "-c", "printf %s. "+Quote(text)).Output(); err != nil || string(out) != text+"." {
			t.Fatalf("the shell read %q: %v", out, err)
		}
	})
}

func TestInventoryBeatsArgumentsWhichBeatTheConfig(t *testing.T) {
	home := t.TempDir()
	config := "\ufeffHost w*\r\n  HostName %h.example.com # why\r\n  User config\r\n  Port 1\r\n"
	if err := os.Mkdir(filepath.Join(home, ".ssh"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(home, ".ssh", "config"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	for target, want := range map[Target]string{
		{Host: "w1"}: "config@w1.example.com:1",
		{Host: "w1", Arguments: `-C -p2 -o "User argument"`}:                    "argument@w1.example.com:2",
		{Host: "w1", Arguments: "-o Port=2 -l argument", Port: "3", User: "me"}: "me@w1.example.com:3",
		{Host: "2001:db8::1", Port: "22", User: "me"}:                           "me@[2001:db8::1]:22",
		{Host: "-oProxyCommand=x"}:                                              "none can have",
		{Host: "w1", Arguments: "-o ProxyCommand=ssh gate"}:                     "word 3 of the SSH arguments is no option",
	} {
		var s *settings
		o, err := target.options()
		if err == nil {
			s, err = NewDialer(func(string) string { return home }).resolve(target.Host, o)
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && s.user+"@"+s.address() != want {
			t.Errorf("%+v: got %+v, %v; want %s", target, s, err, want)
		}
	}
}
