apiVersion: operator.tigera.io/v1
kind: Installation
metadata:
  name: default
spec: {{ toJson .Values.installation }}
