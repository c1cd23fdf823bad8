package crossplane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/manifest"
)

const (
	crossplaneGroup   = "k8s.ionoscloud.crossplane.io"
	crossplaneVersion = crossplaneGroup + "/v1alpha1"
	externalName      = "crossplane.io/external-name"
	forProvider       = "spec.forProvider."
)

// conversion turns a Crossplane NodePool into the Pool that says the same.
type conversion struct {
	*manifest.Translation
	files *converter
}

// convert reports each fault under the NodePool's own field.
func (r *converter) convert(doc manifest.Document) {
	if !doc.HasAPIVersion(crossplaneVersion) {
		return
	}
	pools, first := len(r.Set.Pools), len(r.Problems)
	doc.Check(crossplaneSchema())
	c := conversion{manifest.Translate(doc), r}
	c.plainFields()
	c.annotations()
	c.reference("spec.ionos.cluster", forProvider+"clusterConfig", "clusterId")
	c.reference("spec.ionos.datacenter", forProvider+"datacenterConfig", "datacenterId")
	c.lans()
	c.addresses()

	own := len(r.Problems)
	// What is missing near the top has been reported as the NodePool lacks it.
	c.Read(func(p manifest.Problem) bool { return own == first || strings.Count(p.Field, ".") >= 3 || !isLack(p) })
	if own > first {
		r.Set.Pools = r.Set.Pools[:pools]
	}
	if len(r.Set.Pools) > pools && !r.Converting {
		metav1.SetMetaDataAnnotation(&r.Set.Pools[pools].ObjectMeta, v1alpha1.SourceAnnotation, v1alpha1.ViaCrossplane)
	}
	slices.SortStableFunc(r.Problems[first:], func(a, b manifest.Problem) int { return cmp.Compare(a.Line, b.Line) })
}

func isLack(p manifest.Problem) bool {
	return strings.HasPrefix(p.Message, "missing") || strings.HasPrefix(p.Message, "no provider is named")
}

func (c conversion) carry(from, to string) {
	c.Origins[to] = from
	if entry, _ := c.Take(from); entry.Value.Kind == yaml.ScalarNode || len(entry.Value.Content) > 0 {
		c.Move(from, to)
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
		if key != "cpuFamily" || c.Text(forProvider+key) != "AUTO" {
			c.carry(forProvider+key, "spec.ionos."+key)
		}
	}
	c.deletionPolicy()
	c.carry("spec.providerConfigRef.name", "spec.ionos.crossplane.providerConfig")
	if name := c.Text("metadata.name"); len(validation.IsDNS1123Subdomain(name)) == 0 {
		c.carry("metadata.name", "spec.ionos.crossplane.name")
	}
	// A NodePool cannot state taints, and Crossplane leaves a pool's alone.
	line := c.From.At("spec", "forProvider").Line
	c.Put("spec.ionos.keepTaints", line, manifest.Scalar("!!bool", "true", line))

	policies, stated := c.Take("spec.managementPolicies")
	if stated && slices.ContainsFunc(policies.Value.Content, func(n *yaml.Node) bool { return manifest.Resolve(n).Value != "*" }) {
		c.From.Fail(policies.Key, "spec.managementPolicies",
			`Crossplane's IONOS provider takes only "*"; use deletionPolicy: Orphan, or the annotation crossplane.io/paused`)
	}
}

// deletionPolicy keeps Delete out of a converted Pool. Every exported NodePool has it by default, and
// the operator would take it for leave to delete a pool that it did not create.
func (c conversion) deletionPolicy() {
	const path = "spec.deletionPolicy"
	if !c.files.Converting || c.Text(path) != v1alpha1.DeletePolicy {
		c.carry(path, path)
		return
	}
	entry, _ := c.Take(path)
	c.From.Note(entry.Key, path, "left out, so deleting the Pool resource leaves a pool that it did not create running; add it to have that deleted")
}

// annotations reads Crossplane's own, and those that say what only a Pool has a field for.
func (c conversion) annotations() {
	for _, path := range [][2]string{{externalName, "spec.ionos.id"}, {"poolwright.dev/via", "spec.ionos.via"}, {"poolwright.dev/replaces", "spec.replaces"}} {
		key, to := path[0], path[1]
		entry, found := manifest.Find(c.From.Root, "metadata", "annotations", key)
		// Crossplane counts an external name that equals the object's own as none.
		if found && entry.Value.Value != "" && (key != externalName || entry.Value.Value != c.Text("metadata.name")) {
			c.Put(to, entry.Key.Line, entry.Value)
			c.Origins[to] = "metadata.annotations[" + key + "]"
		}
	}
	if line := c.From.Root.Line; c.From.Text("metadata", "annotations", "crossplane.io/paused") == "true" {
		c.Annotate(v1alpha1.PausedAnnotation, "true", line)
	}
}

func (c conversion) reference(to, from, id string) {
	if config, stated := c.Take(from); stated {
		if node := c.files.follow(c.From, config, from, id, true); node != nil {
			c.Put(to, node.Line, node)
			c.Origins[to] = from + "." + id
		}
	}
}

// convertList converts each item of a list, and leaves out those whose reference comes to nothing.
func (c conversion) convertList(from, to string, convert func(item conversion, path string) bool) {
	list, stated := c.Take(from)
	if !stated || list.Value.Kind != yaml.SequenceNode {
		return
	}
	converted := &yaml.Node{Kind: yaml.SequenceNode, Line: list.Key.Line}
	for i, node := range list.Value.Content {
		doc, path := c.From, fmt.Sprintf("%s[%d]", from, i)
		doc.Root = manifest.Resolve(node)
		item := conversion{manifest.Translate(doc), c.files}
		if !convert(item, path) {
			continue
		}
		place := fmt.Sprintf("%s[%d]", to, len(converted.Content))
		c.Origins[place], converted.Content = path, append(converted.Content, item.To)
		for key, origin := range item.Origins {
			c.Origins[place+"."+key] = path + "." + origin
		}
	}
	if c.Origins[to] = from; len(converted.Content) > 0 {
		c.Put(to, list.Key.Line, converted)
	}
}

func (c conversion) lans() {
	c.convertList(forProvider+"lans", "spec.ionos.lans", func(item conversion, path string) bool {
		config, stated := item.Take("lanConfig")
		if !stated {
			return false
		}
		lan := c.files.follow(c.From, config, path+".lanConfig", "lanId", false)
		if lan == nil {
			return false
		}
		item.Put("lan", lan.Line, lan)
		item.Origins["lan"] = "lanConfig.lanId"
		item.carry("datacenterID", "datacenter")
		// Crossplane sends an omitted dhcp as false, where a Pool's default is true.
		if !item.Move("dhcp", "dhcp") {
			item.Put("dhcp", lan.Line, manifest.Scalar("!!bool", "false", lan.Line))
		}
		item.carry("routes", "routes")
		return true
	})
}

func (c conversion) addresses() {
	const from, blocks = forProvider + "publicIpsConfigs.", "ipsBlockConfigs"
	if ips, stated := c.Take(from + "ips"); stated && !manifest.IsBlank(ips.Value) {
		c.carry(from+"ips", "spec.ionos.publicIps.ips")
		if beaten, both := c.Take(from + blocks); both && !manifest.IsBlank(beaten.Value) {
			c.From.Note(beaten.Key, from+blocks, "ips is set too, and Crossplane goes by that alone")
		}
		return
	}
	c.convertList(from+blocks, "spec.ionos.publicIps.blocks", func(item conversion, path string) bool {
		block := c.files.follow(c.From, manifest.Pair{Key: item.From.Root, Value: item.From.Root}, path, "ipBlockId", false)
		if block != nil {
			item.Put("block", block.Line, block)
			item.Origins["block"] = "ipBlockId"
			item.carry("indexes", "indexes")
		}
		return block != nil
	})
}
