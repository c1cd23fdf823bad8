{{- define "poolwright.labels" -}}
{app.kubernetes.io/name: poolwright, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
{{- end }}

{{/* Binds the ClusterRole NAME-ROLE to the operator: in a namespace or, with none, everywhere. */}}
{{- define "poolwright.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .root.Release.Name }}-{{ .role }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{ include "poolwright.labels" .root }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .root.Release.Name }}-{{ .role }}}
subjects:
- {kind: ServiceAccount, name: {{ .root.Release.Name | quote }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{- define "poolwright.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .root.Release.Name }}-{{ .role }}
  labels: {{ include "poolwright.labels" .root }}
rules:
{{- end }}
