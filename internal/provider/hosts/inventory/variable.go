package inventory

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Variable is a value with its name and its line. One that is not set reads as empty.
type Variable struct {
	Name string
	At   Position
	// value is nil, or a bool, json.Number, string, vaulted, verbatim, []any or map[string]any.
	value any
	// secret is set for a value from an encrypted file.
	secret bool
	vault  *Vault
	// host is whose variables a template refers to.
	host *Host
}

// vaulted is a value that is still encrypted.
type vaulted string

// verbatim is text that Ansible never takes for a template.
type verbatim string

// IsSet reports whether there is a value.
func (v Variable) IsSet() bool { return v.value != nil }

// Problemf returns a Problem that names the variable.
func (v Variable) Problemf(format string, args ...any) *Problem {
	return v.At.Problemf("%s "+format, append([]any{v.Name}, args...)...)
}

// Text returns one value as text, decrypted if need be.
func (v Variable) Text() (string, error) { return v.text(new(int)) }

func (v Variable) text(followed *int) (string, error) {
	switch value := v.value.(type) {
	case nil:
		return "", nil
	case verbatim:
		return string(value), nil
	case vaulted:
		text, err := v.vault.reveal(value)
		if err != nil {
			return "", v.At.Problemf("%s: %v", v.Name, err)
		}
		return text, nil
	}
	text, ok := plainText(v.value)
	if !ok {
		return "", v.Problemf("holds several values; give it one")
	}
	return v.fillIn(text, followed)
}

// Bool reads a value as Ansible's bool filter does, but refuses what is neither true nor false.
func (v Variable) Bool() (bool, error) {
	text, err := v.Text()
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1", "y", "t":
		return true, err
	case "", "false", "no", "off", "0", "n", "f":
		return false, err
	}
	if err == nil {
		err = v.Problemf("is neither true nor false; write one of those")
	}
	return false, err
}

// Fields returns the entries of a dictionary, or of a text that spells one.
func (v Variable) Fields() (map[string]Variable, error) {
	value, err := v.structure()
	entries, ok := value.(map[string]any)
	if err == nil && !ok && value != nil {
		err = v.Problemf(`is not a dictionary; on a host's line, write it in double quotes: %s="{'key': 'value'}"`, v.Name)
	}
	fields := make(map[string]Variable, len(entries))
	for key, entry := range entries {
		if err == nil {
			err = v.refuseTemplate(key)
		}
		fields[key] = v.part(v.Name+"."+key, entry)
	}
	return fields, err
}

// Items returns the items of a list, or of a text that spells one. Any other value is a list of one.
func (v Variable) Items() ([]Variable, error) {
	value, err := v.structure()
	list, ok := value.([]any)
	if !ok && value != nil {
		return []Variable{v}, err
	}
	items := make([]Variable, len(list))
	for i, item := range list {
		items[i] = v.part(v.Name+"["+strconv.Itoa(i)+"]", item)
	}
	return items, err
}

func (v Variable) part(name string, value any) Variable {
	v.Name, v.value = name, value
	return v
}

// structure reads a text as a Python literal or as JSON, as the playbooks do.
func (v Variable) structure() (any, error) {
	v = v.referent()
	switch v.value.(type) {
	case []any, map[string]any:
		return v.value, nil
	}
	text, err := v.Text()
	if err != nil || text == "" {
		return nil, err
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); json.Valid([]byte(text)) && decoder.Decode(&value) == nil {
		return value, nil
	}
	if value, err = readLiteral(text); err != nil {
		return nil, v.At.Problemf("%s: %v", v.Name, err)
	}
	return value, nil
}

// plainText spells a scalar as Python's str does.
func plainText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		return string(value), true
	case bool:
		if value {
			return "True", true
		}
		return "False", true
	}
	return "", false
}

// keyText spells a dictionary's key as JSON does.
func keyText(key any) (string, bool) {
	switch key := key.(type) {
	case nil:
		return "null", true
	case bool:
		return strconv.FormatBool(key), true
	}
	return plainText(key)
}
