{{- /* By default on install alone: were it repeated, an emptied Redis would pass for a new one. No hook, since the services wait for it. */}}
{{- if eq (toString .Values.init) "on-install" | ternary .Release.IsInstall .Values.init }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "hookrun.name" (list . "init") }}
  labels: {{- include "hookrun.labels" (list . "init") | nindent 4 }}
spec:
  backoffLimit: 20
  template:
    metadata:
      labels: {{- include "hookrun.labels" (list . "init") | nindent 8 }}
    spec:
      {{- include "hookrun.pod" . | nindent 6 }}
      {{- include "hookrun.archive.pod" .Values.archive | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - name: init
          {{- include "hookrun.container" . | nindent 10 }}
          {{- include "hookrun.secret" (list . "HOOKRUN_OWNER_KEY" "owner-key") | nindent 10 }}
          {{- include "hookrun.archive.container" .Values.archive | nindent 10 }}
          args: [init{{ with .Values.archive.url }}, {{ print "--archive-url=" . | quote }}{{ end }}]
      {{- include "hookrun.volumes" (list .Values.archive "") | nindent 6 }}
{{- end }}
