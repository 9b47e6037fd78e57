{{- range $name, $kind := dict "controller" "Deployment" "speaker" (ternary "DaemonSet" "" .Values.speaker.enabled) }}
{{- if $kind }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: metallb-{{ $name }}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      hostNetwork: {{ eq $name "speaker" }}
      containers:
        - {name: {{ $name }}, image: "simulated:1"}
{{- end }}
{{- end }}
