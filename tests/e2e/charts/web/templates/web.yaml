apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buoys.example.net}
spec:
  group: example.net
  scope: Namespaced
  names: {kind: Buoy, plural: buoys}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {kubernetes.io/hostname: w-1}
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: {{ .Values.image | quote }}
          env: [{name: WORD, value: {{ .Values.word | quote }}}]
          command: [sh, -c, 'echo "$WORD" >/tmp/index.html; exec httpd -f -h /tmp']
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: {{ .Values.type | default "ClusterIP" }}
  ipFamilyPolicy: RequireDualStack
  selector: {app: web}
  ports: [{port: 80}]
