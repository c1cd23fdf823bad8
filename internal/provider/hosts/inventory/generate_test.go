package inventory

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator makes small inventories whose hosts, groups and variables collide often.
type generator struct {
	*rand.Rand
	// faulty lets in what Ansible refuses.
	faulty bool
}

func newGenerator(seed uint64) generator { return generator{Rand: rand.New(rand.NewPCG(seed, 7))} }

var (
	// Each group may hold only later ones, so there is no cycle.
	someGroups   = []string{"OSEv3", "masters", "nodes", "new_masters", "new_nodes", "rack-7", "Zone_a"}
	somePatterns = []string{
		"a1", "a2", "A1", "a[1:4]", "a[1:7:3]", "b[08:11].example.com", "b09.example.com", "c[:2]", "d[y:B]", "e[1:2]-[a:b]", "a[3:1]",
		"a1:2222", "a[2:3]:23", "10.0.0.[1:3]", "10.0.0.2:22", "2001:db8::2", "[2001:db8::1]:2200", "172.28.*.*", "f_:22", "c[:1]:22",
	}
	someNames = []string{"x", "y", "z", "ansible_port", "labels"}
	literals  = []string{
		"1", "-2", "+3", "010", "00", "0x1F", "0o17", "0b11", "1_000", "1__0", "3.10", "1e3", "1e-7", "1E22", ".5", "5.", "1.2.3", "123456789012345678901234567890",
		"True", "true", "None", "yes", "Truest", "", "plain", "two words", "a#b", "1 # c", "hello # c", "a=b", "1,2", "1,", "(1)", "()", "(1, 'a')", "[]", "[1, [2.0, None],]",
		`'1'`, `"3.10"`, `'a' "b"`, `r'\n'`, `'\t\x41\u00e9\101\q'`, `b'ab'`, `f'a'`, `'''x'y'''`, `{'a': 'b'}`, `{'a':'b'}`, `{"a": true}`, `{1: 2}`, `{'a': {'b': [False]}}`, "{}",
		"{{ x }}", "~/.kube/config", "é", `a\b`, "- 1", "--1", "1 2", "10.0.0.0/8", "100Gi",
	}
	yamlValues = []string{
		"1", "-2", "010", "09", "0x1F", "0o17", "0b11", "1_000", "3.10", "1e3", "1.0e+3", ".5", "1:30", "1:30.5", "yes", "No", "on", "y", "~", "null", "", `""`, `"1"`, "'yes'",
		"plain", "two words", "a#b", "a # c", "[1, yes, {k: v}]", "{a: b, 'c': [~]}", "{}", `"{'a': 'b'}"`, `"{{ x }}"`, "2020-01-02", "2020-01-02 03:04:05", "!!str 5", `!unsafe "{{ y }}"`, "é",
	}
	faultyLines = []string{
		"[nodes:other]", "[two words]", "[nowhere:vars]", "[nodes:children]\nnowhere", "[nodes:children]\nOSEv3\n[OSEv3:children]\nnodes", "[nodes:children]\na1 x=1",
		"[nodes]\na1 x='open", "[nodes]\na1 word", "[nodes:vars]\nx=[1,\n2]", "[nodes]\na1:", "[nodes]\nq[c:a]", "[nodes]\nq[01:100]", "[nodes]\nq[1:3:0]", "[nodes]\n[2001:db8::1]", "[nodes]\nq[1]",
	}
)

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) sometimes(text string) string { return pick(g, []string{text, "", "", ""}) }

func (g generator) some(from []string, most int) []string {
	picked := slices.Clone(from)
	g.Shuffle(len(picked), func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	return picked[:g.IntN(min(most, len(from))+1)]
}

// inventory returns the file "hosts", with variable files beside it.
func (g generator) inventory() tree {
	files := tree{"hosts": pick(g, []func() string{g.ini, g.ini, g.yaml})()}
	if g.IntN(4) == 0 {
		files["hosts"] = strings.ReplaceAll(files["hosts"], "\n", "\r\n")
	}
	for folder, owners := range map[string][]string{"group_vars": append([]string{all}, someGroups...), "host_vars": {"a1", "a2", "b09.example.com"}} {
		// The order of the map must not reach the generator.
		own := newGenerator(uint64(len(files["hosts"]) + len(folder)))
		for _, owner := range own.some(owners, 2) {
			for _, ending := range pick(own, [][]string{{""}, {".yml"}, {".yaml", ".json"}, {"/a.yml", "/b/c", "/d.txt", "/.e"}, {"", ".yml"}}) {
				files[folder+"/"+owner+ending] = own.yamlVars("", 2)
			}
		}
	}
	return files
}

func (g generator) ini() string {
	var sections []string
	for i, group := range someGroups {
		for range 1 + g.IntN(4)/3 {
			sections = append(sections, "["+group+g.sometimes(":hosts")+"]"+g.sometimes(" # hosts")+"\n"+g.hostLines())
		}
		if children := g.some(someGroups[i+1:], 3); len(children) > 0 && g.IntN(2) == 0 {
			sections = append(sections, "["+group+":children]\n"+strings.Join(children, g.sometimes(" # child")+"\n")+"\n")
		}
	}
	for _, group := range g.some(append([]string{all}, someGroups...), 3) {
		lines := []string{"[" + group + ":vars]\n" + g.sometimes(fmt.Sprintf("ansible_group_priority=%d\n", g.IntN(3)))}
		for _, name := range g.some(someNames, 3) {
			lines = append(lines, name+pick(g, []string{"=", " = "})+pick(g, literals)+"\n")
		}
		sections = append(sections, strings.Join(lines, ""))
	}
	if g.faulty {
		sections = append(sections, pick(g, faultyLines)+"\n")
	}
	g.Shuffle(len(sections), func(i, j int) { sections[i], sections[j] = sections[j], sections[i] })
	return g.sometimes(g.hostLines()) + strings.Join(sections, "\n")
}

func (g generator) hostLines() (text string) {
	for _, pattern := range g.some(somePatterns, 3) {
		text += g.sometimes(pick(g, []string{"# a note\n", "; a note\n", "  "})) + pattern
		for _, name := range g.some(someNames, 2) {
			value := pick(g, literals)
			if strings.ContainsAny(value, ` '"]`) || g.IntN(2) == 0 {
				value = `"` + strings.ReplaceAll(value, `"`, `\"`) + `"`
			}
			text += pick(g, []string{" ", "\t", "  "}) + name + "=" + value
		}
		text += g.sometimes(" # why") + "\n"
	}
	return text
}

func (g generator) yaml() string {
	step, unplaced := pick(g, []string{"  ", "    "}), map[int]bool{}
	for i := range someGroups {
		unplaced[i] = true
	}
	groups := []string{g.sometimes("---\n") + "all:\n" + step + "vars:\n" + g.yamlVars(step+step, 2)}
	for len(unplaced) > 0 {
		groups = append(groups, g.yamlGroup(slices.Min(slices.Collect(maps.Keys(unplaced))), "", step, unplaced))
	}
	return strings.Join(groups, "")
}

func (g generator) yamlGroup(i int, indent, step string, unplaced map[int]bool) string {
	delete(unplaced, i)
	text, inner := indent+someGroups[i]+":"+g.sometimes(" # a group")+"\n", indent+step
	switch patterns := g.some(somePatterns, 3); {
	case len(patterns) == 1 && g.IntN(2) == 0:
		text += inner + "hosts:" + pick(g, []string{" ", "\n" + inner + step}) + `"` + patterns[0] + "\"\n"
	case len(patterns) == 2 && g.IntN(3) == 0:
		text += fmt.Sprintf("%shosts: {%q: {x: yes}, %q: }\n", inner, patterns[0], patterns[1])
	case len(patterns) > 0 || g.IntN(2) == 0:
		text += inner + "hosts:\n"
		for _, pattern := range patterns {
			text += g.sometimes(inner+step+"# a note\n") + inner + step + yamlKey(pattern) + ":"
			text += pick(g, []string{" {}\n", " {y: 010}\n", "\n", " # why\n", "\n" + g.yamlVars(inner+step+step, 2), "\n" + g.yamlVars(inner+step+step, 2)})
		}
	}
	text += g.sometimes(inner + "vars:\n" + g.yamlVars(inner+step, 2) + g.sometimes(inner+step+"ansible_group_priority: 2\n"))
	var children []string
	for child := i + 1; child < len(someGroups); child++ {
		if g.IntN(5) > 0 {
			continue
		}
		if unplaced[child] {
			children = append(children, g.yamlGroup(child, inner+step, step, unplaced))
		} else {
			children = append(children, inner+step+someGroups[child]+":\n")
		}
	}
	if len(children) > 0 {
		text += inner + "children:\n" + strings.Join(children, "")
	}
	return text
}

func (g generator) yamlVars(indent string, most int) (text string) {
	for _, name := range g.some(someNames, most) {
		value := pick(g, yamlValues)
		if g.IntN(8) == 0 {
			value = pick(g, []string{"|\n" + indent + "  one\n\n" + indent + "  two", "\n" + indent + "- 1\n" + indent + "- off"})
		}
		text += indent + name + ": " + value + "\n"
	}
	return text
}
