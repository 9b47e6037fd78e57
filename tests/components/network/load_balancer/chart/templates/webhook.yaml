{{- if .Values.deafWebhook }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: metallb
webhooks:
  - name: deaf.metallb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: missing, namespace: {{ .Release.Namespace }}}
    rules:
      - {apiGroups: [metallb.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}
{{- end }}
