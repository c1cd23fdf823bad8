{{/* Here and not in crds/, which Helm never upgrades. */}}
{{ .Files.Get "poolwright.dev_pools.yaml" | trimPrefix "---\n" }}
{{ .Files.Get "poolwright.dev_rollouts.yaml" }}
