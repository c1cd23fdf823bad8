package remote

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// ssh reads a password only from a terminal or from the program in SSH_ASKPASS. That is this program,
// started again with these variables.
const (
	accountVariable  = "POOLWRIGHT_SSH_ACCOUNT"
	passwordVariable = "POOLWRIGHT_SSH_PASSWORD" //nolint:gosec // It is only a name.
	// directVariable is set if no jump host lies on the way, which could ask too.
	directVariable = "POOLWRIGHT_SSH_DIRECT"
)

// In init, it answers in whichever program holds this package, before any flag is parsed.
func init() { //nolint:gochecknoinits // See above.
	account := os.Getenv(accountVariable)
	// A prompt ends so, and no command of a ProxyCommand that happens to be this program does.
	if account == "" || len(os.Args) != 2 || !strings.ContainsAny(os.Args[1], ": ") {
		return
	}
	password := os.Getenv(passwordVariable)
	if password == "" || !asksForPassword(os.Args[1], account, os.Getenv(directVariable) != "") {
		os.Exit(1)
	}
	fmt.Fprintln(os.Stdout, password)
	os.Exit(0)
}

// asksForPassword tells the account's own prompt from a jump host's, and from a question about a key.
func asksForPassword(prompt, account string, direct bool) bool {
	// Before 8.5, ssh shows a keyboard-interactive prompt without the account.
	return strings.HasPrefix(prompt, account+"'s password") || strings.HasPrefix(prompt, "("+account+") ") ||
		direct && strings.HasPrefix(strings.ToLower(prompt), "password")
}

// askpassEnvironment also keeps a jump host's ssh, which gets none of our options, from asking anyone.
func (s settings) askpassEnvironment(password string) ([]string, error) {
	self, err := os.Executable()
	// Before 8.4, ssh needs a DISPLAY to use the program.
	env := append(os.Environ(), "SSH_ASKPASS="+self, "SSH_ASKPASS_REQUIRE=force", "DISPLAY="+cmp.Or(os.Getenv("DISPLAY"), "none"),
		accountVariable+"="+s["user"]+"@"+cmp.Or(s["hostkeyalias"], s["hostname"]), passwordVariable+"="+password)
	if !s.proxied() {
		env = append(env, directVariable+"=1")
	}
	return env, err
}
