// Package remote runs scripts as root on other machines through the system's ssh.
package remote

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/shlex"
)

// Target is a machine as an inventory describes it. What it leaves empty comes from the SSH config.
type Target struct {
	Host, Port, User, KeyFile string
	// Arguments are options of the ssh program, as one text.
	Arguments              string
	Password, SudoPassword string
}

// flagsWithValue are those of ssh's flags that take a value.
const flagsWithValue = "BbcDEeFIiJLlmOoPpQRSWw"

// arguments returns ssh's options for the target. Of two values for a setting, ssh takes the first.
func (t Target) arguments() ([]string, error) {
	// These reach a ProxyCommand's shell, and ssh checks them only from 9.6.
	if strings.ContainsAny(t.Host+t.User+t.Port, "'`\"$;&<>|(){} \t\r\n") || strings.HasPrefix(t.Host, "-") || strings.HasPrefix(t.User, "-") {
		return nil, errors.New("the SSH host, port or user holds a character that none can have; correct the inventory")
	}
	words, err := shlex.Split(t.Arguments)
	if err != nil {
		return nil, errors.New("the SSH arguments have an open quote; close it")
	}
	// ssh would take a stray word for the host.
	for i := 0; i < len(words); i++ {
		if len(words[i]) < 2 || words[i][0] != '-' || words[i][1] == '-' {
			return nil, fmt.Errorf("word %d of the SSH arguments is no option; put a value with spaces in quotes", i+1)
		}
		if strings.IndexAny(words[i], flagsWithValue) == len(words[i])-1 {
			if i++; i == len(words) {
				return nil, errors.New("the last of the SSH arguments lacks its value; add it")
			}
		}
	}
	var args []string
	for _, flag := range [][2]string{{"-p", t.Port}, {"-l", t.User}, {"-i", t.KeyFile}} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	return append(args, words...), nil
}
