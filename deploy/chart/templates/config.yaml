{{- $image := required "jobs.image is required: what `dbtbox image build --tag` printed" .Values.jobs.image }}
{{- $own := dict "project_dir" (list (clean (printf "/git/%s/%s" .Values.project.name .Values.project.path))) "profiles_dir" "/etc/dbtbox/profiles" "image" (dict "name" $image) }}
{{- $_ := set $own "engine" (dict "kind" "kubernetes" "namespace" (include "dbtbox.jobsNamespace" . | trimAll "\"") "service_account" (printf "%s-job" .Release.Name)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "dbtbox.labels" . | nindent 4 }}
data:
  config.yaml: {{ mustMergeOverwrite (deepCopy .Values.config) $own | toYaml | quote }}
