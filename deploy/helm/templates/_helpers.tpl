{{- define "surepull.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* Objects that belong to no namespace carry the release's, so that two releases do not collide. */}}
{{- define "surepull.clusterName" -}}
{{ include "surepull.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "surepull.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "surepull.labels" -}}
{{ include "surepull.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "surepull.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "surepull.hasController" -}}
{{ if or .Values.pullSecrets.enabled .Values.watch.enabled }}true{{ end }}
{{- end }}

{{/* Takes a dict of the root context and the part's name. */}}
{{- define "surepull.clusterRoleBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "surepull.clusterName" .root }}:{{ .part }}
  labels: {{- include "surepull.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "surepull.clusterName" .root }}:{{ .part }}
subjects:
  - kind: ServiceAccount
    name: {{ include "surepull.name" .root }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
