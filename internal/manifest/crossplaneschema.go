package manifest

// crossplaneSchema describes the shape of Crossplane's NodePool. The values that a Pool takes over
// are left to the Pool's own rules.
func crossplaneSchema() *schema {
	type keys = map[string]*schema
	value, ignored := &schema{opaque: true}, &schema{ignored: true}
	object := func(properties keys, required ...string) *schema {
		return &schema{Type: "object", Properties: properties, Required: required}
	}
	list := func(items *schema) *schema { return &schema{Type: "array", Items: items} }
	text := func(choices ...string) *schema { return &schema{Type: "string", Enum: choices} }
	policy := object(keys{"resolution": text("Required", "Optional"), "resolve": text("Always", "IfNotPresent")})
	ref := object(keys{"name": text(), "policy": policy}, "name")
	reference := func(id string) *schema {
		return object(keys{id: value, id + "Ref": ref, id + "Selector": object(keys{
			"matchLabels": textMapSchema(), "matchControllerRef": {Type: "boolean"}, "policy": policy,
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
	metadata := metadataSchema()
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
