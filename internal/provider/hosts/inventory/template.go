package inventory

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// mostReferences ends a circle, and a chain that doubles its text at every step.
const mostReferences = 100

// reference is the one piece of Jinja that is read: a variable's plain name.
var reference = regexp.MustCompile(`\{\{\s*([A-Za-z_]\w*)\s*\}\}`)

func (v Variable) fillIn(text string, followed *int) (string, error) {
	if !strings.Contains(text, "{") {
		return text, nil
	}
	err := v.refuseTemplate(reference.ReplaceAllLiteralString(text, ""))
	filled := reference.ReplaceAllStringFunc(text, func(match string) (value string) {
		name := reference.FindStringSubmatch(match)[1]
		other := v.lookUp(name)
		switch *followed++; {
		case err != nil:
		case *followed > mostReferences:
			err = v.Problemf("refers to itself, or to more than %d variables; give it a value", mostReferences)
		case !other.IsSet():
			err = v.Problemf("refers to %s, which the inventory does not set; set it there, or in group_vars or host_vars", name)
		default:
			value, err = other.text(followed)
		}
		return value
	})
	return filled, err
}

func (v Variable) refuseTemplate(text string) error {
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		return v.Problemf("holds a Jinja template that is more than a variable's name, which only Ansible can fill in; give it a value, or a plain {{ name }}")
	}
	return nil
}

// referent follows a value that is nothing but a reference, which may lead to a list or a dictionary.
func (v Variable) referent() Variable {
	for range mostReferences {
		text, _ := v.value.(string)
		match := reference.FindStringSubmatch(text)
		if match == nil || match[0] != text || !v.lookUp(match[1]).IsSet() {
			break
		}
		v = v.lookUp(match[1])
	}
	return v
}

func (v Variable) lookUp(name string) Variable {
	if v.host == nil {
		return Variable{}
	}
	switch short, _, _ := strings.Cut(v.host.Name, "."); name {
	case "inventory_hostname":
		return Variable{value: verbatim(v.host.Name)}
	case "inventory_hostname_short":
		return Variable{value: verbatim(short)}
	case "inventory_dir":
		folder := filepath.Dir(v.host.entries[0].at.File)
		full, _ := filepath.Abs(folder) // It fails only without a working folder.
		return Variable{value: verbatim(cmp.Or(full, folder))}
	}
	return v.host.Vars().Get(name)
}
