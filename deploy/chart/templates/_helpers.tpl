{{- define "dbtbox.jobsNamespace" -}}
{{- $namespace := .Values.jobs.namespace | default (printf "%s-jobs" .Release.Name) -}}
{{- if eq $namespace .Release.Namespace -}}
{{- fail "jobs.namespace must not be the release's own: the right to make pods there is the right to read its Secrets" -}}
{{- end -}}
{{- $namespace | quote -}}
{{- end -}}

{{- define "dbtbox.labels" -}}
app.kubernetes.io/name: dbtbox
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "dbtbox.pullSecrets" -}}
imagePullSecrets: [{{ range .Values.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
{{- end -}}

{{- define "dbtbox.hardened" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* What the containers that run dbtbox share. Their mounts go on from here. */}}
{{- define "dbtbox.program" -}}
image: {{ required "image is required: the image of dbtbox itself" .Values.image | quote }}
{{ include "dbtbox.hardened" . }}
resources: {{ toJson .Values.resources }}
envFrom: [{secretRef: {name: {{ quote .Values.secrets.env }}}}]
env: [{name: DBTBOX_CONFIG, value: /etc/dbtbox/config/config.yaml}]
volumeMounts:
  - {name: config, mountPath: /etc/dbtbox/config, readOnly: true}
  - {name: profiles, mountPath: /etc/dbtbox/profiles, readOnly: true}
  - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - {name: records, mountPath: /var/lib/dbtbox}
  - {name: tmp, mountPath: /tmp}
{{- end -}}

{{- define "dbtbox.gitSync" -}}
image: {{ quote .Values.project.image }}
{{ include "dbtbox.hardened" . }}
resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 1Gi}}
volumeMounts:
  - {name: git, mountPath: /git}
  - {name: git-tmp, mountPath: /tmp}
{{- with .Values.project.secret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
env:
  - {name: GITSYNC_REPO, value: {{ required "project.repo is required: the git repository of the dbt project" .Values.project.repo | quote }}}
  - {name: GITSYNC_REF, value: {{ quote .Values.project.ref }}}
  - {name: GITSYNC_PERIOD, value: {{ quote .Values.project.period }}}
  - {name: GITSYNC_ROOT, value: /git}
  - {name: GITSYNC_LINK, value: {{ quote .Values.project.name }}}
  - {name: GITSYNC_DEPTH, value: {{ .Values.project.depth | int | quote }}}
  # A job that was queued before a commit still reads the one before it.
  - {name: GITSYNC_STALE_WORKTREE_TIMEOUT, value: 10m}
{{- end -}}
