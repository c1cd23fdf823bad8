package crossplane

import "poolwright.dev/poolwright/internal/manifest"

// crossplaneSchema describes the shape of Crossplane's NodePool. The values that a Pool takes over
// are left to the Pool's own rules.
func crossplaneSchema() *manifest.Schema {
	type keys = map[string]*manifest.Schema
	value, ignored := &manifest.Schema{Opaque: true}, &manifest.Schema{Ignored: true}
	object := func(properties keys, required ...string) *manifest.Schema {
		return &manifest.Schema{Type: "object", Properties: properties, Required: required}
	}
	list := func(items *manifest.Schema) *manifest.Schema { return &manifest.Schema{Type: "array", Items: items} }
	text := func(choices ...string) *manifest.Schema { return &manifest.Schema{Type: "string", Enum: choices} }
	policy := object(keys{"resolution": text("Required", "Optional"), "resolve": text("Always", "IfNotPresent")})
	ref := object(keys{"name": text(), "policy": policy}, "name")
	reference := func(id string) *manifest.Schema {
		return object(keys{id: value, id + "Ref": ref, id + "Selector": object(keys{
			"matchLabels": manifest.TextMapSchema(), "matchControllerRef": {Type: "boolean"}, "policy": policy,
		})})
	}
	block := reference("ipBlockId")
	block.Properties["indexes"] = value
	forProvider := object(keys{
		"clusterConfig": reference("clusterId"), "datacenterConfig": reference("datacenterId"),
		"name": value, "nodeCount": value, "labels": value, "annotations": value, "maintenanceWindow": value,
		"autoScaling":      object(keys{"minNodeCount": value, "maxNodeCount": value}),
		"lans":             list(object(keys{"lanConfig": reference("lanId"), "datacenterID": value, "dhcp": value, "routes": value}, "lanConfig")),
		"publicIpsConfigs": object(keys{"ips": value, "ipsBlockConfigs": list(block)}),
	}, "name", "clusterConfig", "datacenterConfig", "nodeCount", "coresCount", "ramSize", "availabilityZone", "storageType", "storageSize")
	for _, key := range sameInBoth() {
		forProvider.Properties[key] = value
	}
	metadata := manifest.MetadataSchema()
	metadata.Properties["name"] = value
	return object(keys{
		"apiVersion": value, "kind": value, "metadata": metadata, "status": ignored,
		"spec": object(keys{
			"forProvider": forProvider, "providerConfigRef": ref, "deletionPolicy": value, "managementPolicies": list(text()),
			// A NodePool has no connection details.
			"writeConnectionSecretToRef": ignored, "publishConnectionDetailsTo": ignored,
		}, "forProvider"),
	}, "metadata", "spec")
}

// sameInBoth lists the plain values that have one name in forProvider and in spec.ionos.
func sameInBoth() []string {
	return []string{"availabilityZone", "serverType", "cpuFamily", "coresCount", "ramSize", "storageType", "storageSize", "k8sVersion"}
}
