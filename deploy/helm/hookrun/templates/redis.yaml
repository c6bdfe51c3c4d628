{{- if .Values.redis.enabled }}
{{- $name := include "hookrun.name" (list . "redis") }}
{{- $labels := include "hookrun.labels" (list . "redis") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data: {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: redis, port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "hookrun.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          {{- include "hookrun.confined" . | nindent 10 }}
          workingDir: /data
          command: [sh, /etc/hookrun-redis/start-redis]
          args: [/etc/hookrun-redis/redis.conf, --bind, 0.0.0.0, --port, "6379", --maxmemory, {{ quote .Values.redis.maxmemory }}]
          env: {{- include "hookrun.secret" (list . "REDIS_PASSWORD" "redis-password") | nindent 12 }}
          ports: [{name: redis, containerPort: 6379}]
          # No liveness probe, which would kill a Redis that is slow to load its log.
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources: {{ toJson .Values.redis.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: files, mountPath: /etc/hookrun-redis, readOnly: true}
      volumes: [{name: files, configMap: {name: {{ $name }}}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.redis.storage }}}
{{- end }}
