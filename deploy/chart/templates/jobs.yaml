{{- $namespace := include "dbtbox.jobsNamespace" . }}
{{- if .Values.jobs.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
{{- end }}
# The jobs' pods have this account for its pull secrets. It has no rights.
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}-job, namespace: {{ $namespace }}}
automountServiceAccountToken: false
{{ include "dbtbox.pullSecrets" . }}
---
# A job's streams pass the kubelet, and not the pod's network, so this allows nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ .Release.Name }}-deny-all, namespace: {{ $namespace }}}
spec:
  podSelector:
    matchExpressions: [{key: dbtbox.realm, operator: Exists}]
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ quote .Release.Name }}, namespace: {{ $namespace }}}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch]}
  # A WebSocket begins with a GET.
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ quote .Release.Name }}, namespace: {{ $namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote .Release.Name }}}
subjects: [{kind: ServiceAccount, name: {{ quote .Release.Name }}, namespace: {{ quote .Release.Namespace }}}]
