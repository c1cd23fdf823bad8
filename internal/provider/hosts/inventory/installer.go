package inventory

import (
	"cmp"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/internal/manifest"
)

// Installer is the quick installer's installer.cfg.yml.
type Installer struct {
	doc   *document
	vault *Vault
	// deployment holds the hosts and the settings: the top level, until v2.
	deployment *yaml.Node
	isV2       bool
	hosts      []installerHost
	vars       layer
	roleVars   map[string]layer
}

type installerHost struct {
	name   string
	node   *yaml.Node
	groups []string
	vars   layer
}

// The installer's words, and the inventory's for the same things.
var (
	roleGroups      = map[string]string{"master": "masters", "node": "nodes", "etcd": "etcd", "storage": "nfs", "master_lb": "lb"}
	installerRoles  = []string{"master", "node", "etcd", "storage", "master_lb"}
	hostSettings    = []string{"ip", "public_ip", "hostname", "public_hostname", "node_labels", "schedulable"}
	clusterSettings = map[string]string{
		"proxy_http": "openshift_http_proxy", "proxy_https": "openshift_https_proxy", "proxy_exclude_hosts": "openshift_no_proxy",
		"master_routingconfig_subdomain": "openshift_master_default_subdomain",
	}
	installerOnly = []string{
		"version", "variant", "variant_version", "hosts", "roles", "masters", "nodes", "validated_facts", "Description", "Name", "Subscription", "Vendor", "Version",
		"ansible_inventory_path", "ansible_inventory_directory", "ansible_log_path", "ansible_config", "ansible_callback_facts_yaml", "ansible_plugins_directory",
	}
)

// LoadInstaller reads any of the file's formats: v2, v1, and the bare lists before those.
func LoadInstaller(file string, vault *Vault) (*Installer, error) {
	s, err := readSource(file, vault)
	if err != nil {
		return nil, err
	}
	return parseInstaller(s, vault)
}

func parseInstaller(s source, vault *Vault) (*Installer, error) {
	doc, err := readDocument(s)
	if err != nil {
		return nil, err
	}
	c := &Installer{doc: doc, vault: vault, deployment: doc.root, roleVars: map[string]layer{}}
	if version := field(doc.root, "version"); version.key != nil && version.value.Value != "v1" && version.value.Value != "v2" {
		return nil, doc.at(version.key).Problemf("this version is not known; use v1 or v2")
	}
	if inner := field(doc.root, "deployment"); inner.key != nil {
		c.deployment, c.isV2 = inner.value, true
	}
	for _, step := range []func() error{c.readHosts, c.readBareLists, c.readSettings} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if len(c.hosts) == 0 {
		return nil, Position{s.file, 1}.Problemf("the installer's file lists no hosts; if this is an inventory, pass it with -i")
	}
	return c, nil
}

func (c *Installer) list(parent *yaml.Node, name string) ([]*yaml.Node, error) {
	switch p := field(parent, name); {
	case p.key == nil || manifest.IsNull(p.value):
		return nil, nil
	case p.value.Kind != yaml.SequenceNode:
		return nil, c.doc.at(p.key).Problemf("%s is not a list; begin each item with a dash", name)
	default:
		return p.value.Content, nil
	}
}

func (c *Installer) readHosts() error {
	nodes, err := c.list(c.deployment, "hosts")
	for _, node := range nodes {
		if err == nil {
			err = c.readHost(manifest.Resolve(node))
		}
	}
	return err
}

func (c *Installer) readHost(node *yaml.Node) error {
	given, err := c.doc.variables(node)
	if err != nil {
		return err
	}
	host := installerHost{node: node, vars: layer{}}
	if host.name, err = given["connect_to"].Text(); err != nil || host.name == "" {
		return cmp.Or[error](err, c.doc.at(node).Problemf("this host has no connect_to; give the name or address that SSH reaches it at"))
	}
	if host.groups, err = c.groupsOf(node, given); err != nil {
		return err
	}
	for name, v := range given {
		switch {
		case slices.Contains(hostSettings, name):
			v.Name = "openshift_" + name
		case name == "connect_to" || name == "roles" || name == "preconfigured" || roleGroups[name] != "":
			continue
		}
		host.vars[v.Name] = v
	}
	c.hosts = append(c.hosts, host)
	return nil
}

func (c *Installer) groupsOf(host *yaml.Node, given layer) (groups []string, _ error) {
	roles, err := c.list(host, "roles")
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		// A role of the user's own is a group of that name.
		groups = append(groups, cmp.Or(roleGroups[manifest.Resolve(role).Value], manifest.Resolve(role).Value))
	}
	for _, role := range installerRoles {
		if has, err := given[role].Bool(); err != nil {
			return nil, err
		} else if has {
			groups = append(groups, roleGroups[role])
		}
	}
	if len(groups) == 0 || slices.Contains(groups, "") {
		return nil, c.doc.at(host).Problemf("this host has no role; give it roles: [node], or in a v1 file node: true")
	}
	return groups, nil
}

func (c *Installer) readBareLists() error {
	for _, group := range []string{"masters", "nodes"} {
		nodes, err := c.list(c.deployment, group)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			c.hosts = append(c.hosts, installerHost{name: manifest.Resolve(node).Value, node: node, groups: []string{group}})
		}
	}
	return nil
}

func (c *Installer) readSettings() error {
	given, err := c.doc.variables(c.deployment)
	if err != nil {
		return err
	}
	c.vars = layer{}
	for name, v := range given {
		if v.Name = cmp.Or(clusterSettings[name], name); !slices.Contains(installerOnly, name) && v.value != "" {
			c.vars[v.Name] = v
		}
	}
	imply := func(name string, value any) {
		if !c.vars[name].IsSet() {
			c.vars[name] = Variable{Name: name, At: Position{File: c.doc.source.file}, value: value}
		}
	}
	if imply("ansible_ssh_user", "root"); c.vars["ansible_ssh_user"].value != "root" {
		imply("ansible_become", true)
	}
	if variant := field(c.doc.root, "variant"); variant.key != nil {
		imply("deployment_type", variant.value.Value)
		imply("openshift_deployment_type", variant.value.Value)
	}
	for _, role := range pairs(field(c.deployment, "roles").value) {
		if c.roleVars[cmp.Or(roleGroups[role.key.Value], role.key.Value)], err = c.doc.variables(role.value); err != nil {
			return err
		}
	}
	return nil
}

// Inventory returns the inventory that the file stands for. The masters and nodes that isNew picks are
// in new_masters and new_nodes.
func (c *Installer) Inventory(isNew func(host string) bool) (*Inventory, error) {
	b := newBuilder(c.doc.source, c.vault)
	top := b.group("OSEv3", 0)
	maps.Copy(top.vars, c.vars)
	for _, host := range c.hosts {
		for _, role := range host.groups {
			name := role
			if (role == "masters" || role == "nodes") && isNew(host.name) {
				name = "new_" + role
			}
			g, at := b.group(name, host.node.Line), place{line: host.node.Line}
			b.adopt(top, g)
			maps.Copy(g.vars, c.roleVars[role])
			if err := cmp.Or(b.addEntry(g, host.name, host.vars, at), b.checkSize(at.line)); err != nil {
				return nil, err
			}
		}
	}
	return b.finish()
}
