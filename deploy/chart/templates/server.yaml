{{- $scheme := ternary "HTTPS" "HTTP" (ne (dig "http" "tls_cert" "" .Values.config) "") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "dbtbox.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
automountServiceAccountToken: false # git-sync gets none
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "dbtbox.labels" . | nindent 4 }}
spec:
  selector: {{- include "dbtbox.labels" . | nindent 4 }}
  sessionAffinity: ClientIP # a session lives in one replica
  ports: [{name: mcp, port: 8580, targetPort: mcp}]
---
# A replica keeps its name and its volume, by which it knows the pods that it left when it was killed.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "dbtbox.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ quote .Release.Name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "dbtbox.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dbtbox.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        {{- range $name, $value := .Values.podAnnotations }}
        {{ quote $name }}: {{ quote $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      enableServiceLinks: false # a Service called dbtbox would set DBTBOX_ variables
      {{- include "dbtbox.pullSecrets" . | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65533
        runAsGroup: 65533
        fsGroup: 65533
        fsGroupChangePolicy: OnRootMismatch # or the records would be opened to the group at each start
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: clone
          {{- include "dbtbox.gitSync" . | nindent 10 }}
            - {name: GITSYNC_ONE_TIME, value: "true"}
      containers:
        - name: dbtbox
          {{- include "dbtbox.program" . | nindent 10 }}
            - {name: git, mountPath: /git, readOnly: true}
          ports: [{name: mcp, containerPort: 8580}]
          readinessProbe:
            httpGet: {path: /healthz, port: mcp, scheme: {{ $scheme }}}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: mcp, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 10
        - name: git-sync
          {{- include "dbtbox.gitSync" . | nindent 10 }}
            - {name: GITSYNC_MAX_FAILURES, value: "-1"} # an outage of the git host leaves the last commit served
        {{- if .Values.project.deps }}
        - name: deps
          {{- include "dbtbox.program" . | nindent 10 }}
            - {name: git, mountPath: /git}
          command:
            - sh
            - -c
            - |
              trap exit TERM
              installed=
              while sleep 1; do
                commit=$(readlink /git/{{ .Values.project.name }})
                [ "$commit" != "$installed" ] || continue
                installed= # if that commit comes back, its folder is new
                if dbtbox deps; then installed=$commit; else sleep 20; fi
              done
        {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ quote .Release.Name }}}}
        - {name: profiles, secret: {secretName: {{ quote .Values.secrets.profiles }}, defaultMode: 288}} # 0440
        - {name: git, emptyDir: {}}
        - {name: git-tmp, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
  volumeClaimTemplates:
    - metadata: {name: records}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.records.size }}}}
        {{- with .Values.records.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
