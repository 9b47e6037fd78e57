# slipway import examples/import/k0sctl.yaml --output Pulumi.prod.yaml
apiVersion: k0sctl.k0sproject.io/v1beta1
kind: Cluster
metadata:
  name: prod
spec:
  hosts:
    - role: controller+worker
      noTaints: true
      hostname: cp-1
      ssh: {address: 192.0.2.11, user: ops, keyPath: ~/.ssh/prod, bastion: {address: jump.example.net}}
    - role: worker
      ssh: {address: web-1.example.net, user: ops, port: 2222, keyPath: ~/.ssh/prod}
      privateAddress: 192.0.2.21
      installFlags:
        - --labels="rack=a,disk=ssd"
        - --taints dedicated=web:NoSchedule
        - --profile
        - large
        - --kubelet-extra-args="--v=4 --cloud-provider=external"
        - --debug
      environment: {HTTPS_PROXY: "proxy.example.net:3128", NO_PROXY: ".example.net"}
      files:
        - {data: "Welcome\n", dst: /etc/motd, perm: 0644}
      hooks:
        apply:
          before: [modprobe nfs]
        upgrade:
          after: [systemctl restart my-agent]
  options:
    drain: {timeout: 7m}
  k0s:
    version: v1.34.3+k0s.0
    config:
      apiVersion: k0s.k0sproject.io/v1beta1
      kind: ClusterConfig
      spec:
        api:
          externalAddress: api.example.net
          sans: [192.0.2.10]
          extraArgs: {event-ttl: 2h}
        network:
          provider: calico
          calico: {mode: vxlan, overlay: CrossSubnet, mtu: 0}
          kubeProxy: {mode: ipvs, ipvs: {strictARP: true, syncPeriod: 0s}}
        konnectivity: {agentPort: 8132}
        featureGates:
          - {name: InPlacePodVerticalScaling, enabled: true, components: [kube-apiserver, kubelet]}
        workerProfiles:
          - {name: large, values: {maxPods: 200}}
        extensions:
          helm:
            repositories:
              - {name: own, url: "https://charts.example.net", username: reader, password: example-chart-password}
            charts:
              - name: database
                chartname: own/postgres
                version: 1.2.3
                namespace: shop
                order: 1
                values: |
                  replicas: 2
                  auth: {password: example-database-password, existingSecret: ""}
              - {name: shop, chartname: "oci://registry.example.net/shop", version: 2.0.0, namespace: shop, order: 2}
