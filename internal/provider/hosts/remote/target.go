// Package remote runs scripts as root on other machines over SSH, as the user's own ssh would reach them.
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

// options are settings by their lower-case names in ssh_config. The first value of each counts.
type options map[string][]string

func (o options) add(name, value string) {
	if value != "" {
		o[strings.ToLower(name)] = append(o[strings.ToLower(name)], value)
	}
}

const configFileOption = "-f"

// flagsWithValue are those of ssh's flags that take a value, with the setting of each that matters here.
var flagsWithValue = map[byte]string{
	'F': configFileOption, 'J': "proxyjump", 'i': "identityfile", 'l': "user", 'p': "port", 'o': "",
	'B': "", 'b': "", 'c': "", 'D': "", 'E': "", 'e': "", 'I': "", 'L': "", 'm': "", 'O': "", 'R': "", 'S': "", 'w': "",
}

func (t Target) options() (options, error) {
	o := options{}
	o.add("port", t.Port)
	o.add("user", t.User)
	o.add("identityfile", t.KeyFile)
	words, err := shlex.Split(t.Arguments)
	if err != nil {
		return nil, errors.New("the SSH arguments have an open quote; close it")
	}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if len(word) < 2 || word[0] != '-' {
			return nil, fmt.Errorf("word %d of the SSH arguments is no option; put a value with spaces in quotes", i+1)
		}
		name, takesValue := flagsWithValue[word[1]]
		value := word[2:]
		if takesValue && value == "" && i+1 < len(words) {
			i++
			value = words[i]
		}
		if at := strings.IndexAny(value, "= "); word[1] == 'o' && at > 0 {
			name, value = value[:at], strings.TrimLeft(value[at:], "= ")
		}
		if name != "" {
			o.add(name, value)
		}
	}
	return o, nil
}
