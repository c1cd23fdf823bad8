package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
)

const (
	crossplaneGroup   = "k8s.ionoscloud.crossplane.io"
	crossplaneVersion = crossplaneGroup + "/v1alpha1"
	externalName      = "crossplane.io/external-name"
	forProvider       = "spec.forProvider."
)

// conversion turns a Crossplane NodePool into the Pool that says the same.
type conversion struct{ *translation }

// crossplanePool reports each fault under the NodePool's own field.
func (r *reader) crossplanePool(doc document) {
	if !doc.hasAPIVersion(crossplaneVersion) {
		return
	}
	doc.top = crossplaneSchema()
	pools, first := len(r.set.Pools), len(r.problems)
	doc.walk(pair{doc.root, doc.root}, doc.top, field{})
	c := conversion{translate(doc)}
	c.put("apiVersion", doc.root.Line, textNode(v1alpha1.APIVersion, doc.root.Line))
	c.put("kind", doc.root.Line, textNode(v1alpha1.PoolKind, doc.root.Line))
	c.plainFields()
	c.annotations()
	c.reference("spec.ionos.cluster", forProvider+"clusterConfig", "clusterId")
	c.reference("spec.ionos.datacenter", forProvider+"datacenterConfig", "datacenterId")
	c.lans()
	c.addresses()

	own := len(r.problems)
	// What is missing near the top has been reported as the NodePool lacks it.
	c.read(func(p Problem) bool { return own == first || strings.Count(p.Field, ".") >= 3 || !isLack(p) })
	if own > first {
		r.set.Pools = r.set.Pools[:pools]
	}
	if len(r.set.Pools) > pools && !r.converting {
		metav1.SetMetaDataAnnotation(&r.set.Pools[pools].ObjectMeta, v1alpha1.SourceAnnotation, v1alpha1.ViaCrossplane)
	}
	slices.SortStableFunc(r.problems[first:], func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

func isLack(p Problem) bool {
	return strings.HasPrefix(p.Message, "missing") || strings.HasPrefix(p.Message, "no provider is named")
}

func (c conversion) carry(from, to string) {
	c.origins[to] = from
	if entry, _ := c.take(from); entry.value.Kind == yaml.ScalarNode || len(entry.value.Content) > 0 {
		c.move(from, to)
	}
}

func (c conversion) plainFields() {
	c.carry("metadata.name", "metadata.name")
	c.carry(forProvider+"name", "spec.poolName")
	c.carry(forProvider+"nodeCount", "spec.size")
	c.carry(forProvider+"autoScaling.minNodeCount", "spec.autoscaling.min")
	c.carry(forProvider+"autoScaling.maxNodeCount", "spec.autoscaling.max")
	c.carry(forProvider+"labels", "spec.labels")
	for _, key := range append(sameInBoth(), "maintenanceWindow", "annotations") {
		// Crossplane reads AUTO as no CPU family.
		if key != "cpuFamily" || c.text(forProvider+key) != "AUTO" {
			c.carry(forProvider+key, "spec.ionos."+key)
		}
	}
	c.deletionPolicy()
	c.carry("spec.providerConfigRef.name", "spec.ionos.crossplane.providerConfig")
	if name := c.text("metadata.name"); checkSyntax(field{pattern: "metadata.name"}, name) == nil {
		c.carry("metadata.name", "spec.ionos.crossplane.name")
	}
	// A NodePool cannot state taints, and Crossplane leaves a pool's alone.
	line := c.from.at("spec", "forProvider").Line
	c.put("spec.ionos.keepTaints", line, boolNode(true, line))

	policies, stated := c.take("spec.managementPolicies")
	if stated && slices.ContainsFunc(policies.value.Content, func(n *yaml.Node) bool { return resolve(n).Value != "*" }) {
		c.from.fail(policies.key, field{path: "spec.managementPolicies"},
			`Crossplane's IONOS provider takes only "*"; use deletionPolicy: Orphan, or the annotation crossplane.io/paused`)
	}
}

// deletionPolicy keeps Delete out of a converted Pool. Every exported NodePool has it by default, and
// the operator would take it for leave to delete a pool that it did not create.
func (c conversion) deletionPolicy() {
	const path = "spec.deletionPolicy"
	r := c.from.reader
	if !r.converting || c.text(path) != v1alpha1.DeletePolicy {
		c.carry(path, path)
		return
	}
	entry, _ := c.take(path)
	r.set.Omissions = append(r.set.Omissions, Problem{
		Position: c.from.position(entry.key), Field: path,
		Message: "left out, so deleting the Pool resource leaves a pool that it did not create running; add it to have that deleted",
	})
}

// annotations reads Crossplane's own, and those that say what only a Pool has a field for.
func (c conversion) annotations() {
	for _, path := range [][2]string{{externalName, "spec.ionos.id"}, {"poolwright.dev/via", "spec.ionos.via"}, {"poolwright.dev/replaces", "spec.replaces"}} {
		key, to := path[0], path[1]
		entry, found := find(c.from.root, "metadata", "annotations", key)
		// Crossplane counts an external name that equals the object's own as none.
		if found && entry.value.Value != "" && (key != externalName || entry.value.Value != c.text("metadata.name")) {
			c.put(to, entry.key.Line, entry.value)
			c.origins[to] = field{path: "metadata.annotations"}.entry(key).path
		}
	}
	if line := c.from.root.Line; c.from.text("metadata", "annotations", "crossplane.io/paused") == "true" {
		c.put("metadata.annotations", line, &yaml.Node{Kind: yaml.MappingNode, Line: line, Content: []*yaml.Node{
			textNode(v1alpha1.PausedAnnotation, line), textNode("true", line),
		}})
	}
}

func (c conversion) reference(to, from, id string) {
	if config, stated := c.take(from); stated {
		if node := c.from.follow(config, from, id, true); node != nil {
			c.put(to, node.Line, node)
			c.origins[to] = from + "." + id
		}
	}
}

// convertList converts each item of a list, and leaves out those whose reference comes to nothing.
func (c conversion) convertList(from, to string, convert func(item conversion, path string) bool) {
	list, stated := c.take(from)
	if !stated || list.value.Kind != yaml.SequenceNode {
		return
	}
	converted := &yaml.Node{Kind: yaml.SequenceNode, Line: list.key.Line}
	for i, node := range list.value.Content {
		doc, path := c.from, fmt.Sprintf("%s[%d]", from, i)
		doc.root = resolve(node)
		item := conversion{translate(doc)}
		if !convert(item, path) {
			continue
		}
		place := fmt.Sprintf("%s[%d]", to, len(converted.Content))
		c.origins[place], converted.Content = path, append(converted.Content, item.to)
		for key, origin := range item.origins {
			c.origins[place+"."+key] = path + "." + origin
		}
	}
	if c.origins[to] = from; len(converted.Content) > 0 {
		c.put(to, list.key.Line, converted)
	}
}

func (c conversion) lans() {
	c.convertList(forProvider+"lans", "spec.ionos.lans", func(item conversion, path string) bool {
		config, stated := item.take("lanConfig")
		if !stated {
			return false
		}
		lan := c.from.follow(config, path+".lanConfig", "lanId", false)
		if lan == nil {
			return false
		}
		item.put("lan", lan.Line, lan)
		item.origins["lan"] = "lanConfig.lanId"
		item.carry("datacenterID", "datacenter")
		// Crossplane sends an omitted dhcp as false, where a Pool's default is true.
		if !item.move("dhcp", "dhcp") {
			item.put("dhcp", lan.Line, boolNode(false, lan.Line))
		}
		item.carry("routes", "routes")
		return true
	})
}

func (c conversion) addresses() {
	const from, blocks = forProvider + "publicIpsConfigs.", "ipsBlockConfigs"
	if ips, stated := c.take(from + "ips"); stated && !isBlank(ips.value) {
		c.carry(from+"ips", "spec.ionos.publicIps.ips")
		if beaten, both := c.take(from + blocks); both && !isBlank(beaten.value) {
			c.from.note(beaten.key, from+blocks, "ips is set too, and Crossplane goes by that alone")
		}
		return
	}
	c.convertList(from+blocks, "spec.ionos.publicIps.blocks", func(item conversion, path string) bool {
		block := c.from.follow(pair{item.from.root, item.from.root}, path, "ipBlockId", false)
		if block != nil {
			item.put("block", block.Line, block)
			item.origins["block"] = "ipBlockId"
			item.carry("indexes", "indexes")
		}
		return block != nil
	})
}

func boolNode(value bool, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: strconv.FormatBool(value), Line: line}
}
