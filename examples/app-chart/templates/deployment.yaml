apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
        {{- include "sideflake.podLabels" . | nindent 8 }}
      annotations:
        sideflake/generators: {{ join "," .Values.generators | quote }}
        {{- include "sideflake.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        {{- include "sideflake.sidecar" . | nindent 8 }}
      containers:
        - name: app
          {{- with .Values.image }}
          image: {{ quote . }}
          {{- else }}
          {{- include "sideflake.image" .Subcharts.sideflake | nindent 10 }}
          {{- end }}
          args: {{ toJson .Values.args }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- include "sideflake.volumeMount" . | nindent 12 }}
      volumes:
        {{- include "sideflake.volumes" . | nindent 8 }}
