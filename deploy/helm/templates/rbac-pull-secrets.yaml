{{- if .Values.pullSecrets.enabled }}
{{- $name := include "surepull.clusterName" . }}
{{- $secret := .Values.pullSecrets.secretName }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:pull-secrets
  labels: {{- include "surepull.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote $secret }}], verbs: [list, watch, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
{{ include "surepull.clusterRoleBinding" (dict "root" . "part" "pull-secrets") }}
{{- if and .Values.pullSecrets.admissionPolicy (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
---
# Whoever can create a secret of any type and read it back can get any service account's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "surepull.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-surepull
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "surepull.name" . }}"
  validations:
    - expression: object.metadata.name == "{{ $secret }}" && object.type == "kubernetes.io/dockerconfigjson"
      message: surepull may write only its own pull secret
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "surepull.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
