{{- with .Values.configInline }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: metallb
data:
  config: {{ toYaml . | quote }}
{{- end }}
