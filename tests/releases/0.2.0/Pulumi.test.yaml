encryptionsalt: 
  v1:SHeGNS2Pk/U=:v1:dFAEQjnUSF8fNwhH:N0ZBHtf43VH3Fkb5egIqHNapouFgyw==
config:
  slipway:cluster:
    kubelet:
      extraArgs: {cgroups-per-qos: 'false', enforce-node-allocatable: ''}
      config:
        evictionHard: {nodefs.available: 500Mi}
        imageGCHighThresholdPercent: 100
        syncFrequency: 8s
    version: 1.34.3
    virtualIp: 10.250.0.5
    externalEndpoint: 127.0.0.1:34437
    network: routed
    networkPolicy: {mode: warn}
    kubeadmPatches:
      clusterConfiguration:
        etcd:
          local: {imageTag: 3.5.16-0}
      kubeProxyConfiguration:
        conntrack: {maxPerCore: 0}
    ignorePreflightErrors: [NumCPU, SystemVerification]
    mirrors:
      kubernetes: http://10.250.0.254/release
      registries:
        registry.k8s.io: {url: http://10.250.0.254}
        docker.io: {url: http://10.250.0.254}
    protect: false
    apiServer:
      extraArgs: {request-timeout: 2m}
    audit: {}
    files:
      /etc/note:
        content: {secure: 
            v1:93VQQMCZPjDKmdCl:f+5WBt3IR4WrmbNejJ1HX+/HT4fpYGoVY2/0wv0=}
        mode: '0600'
    sysctls: {net.core.somaxconn: '2048'}
  slipway:ssh:
    user: ops
    privateKey: {secure: 
        v1:1L2GAifE6vJxHtPl:40yDzFi33aSQ2LtypGOO6z9q2MpHg27k7D3wJntMUyMmblMIh+Fw+MHh3LTPempkjFxnpvfCHhnsO+r2QUjwbWTrZYNlLF22qMzBsMF0YDxGlRFwWShkzZBeIbDD5MsAhltu8w6VtWu5qKrNxKXzmMwgYoyKmd/vaT7ypv7/eSkCC0uNpJ0M/Oe5ThTFshB/pQDN9krHJAmGNonHBsvLn3yy0ArYitHb9YqwkjR1QOJPy7wsq36PvmPPvSJXx5kle66bOtto1yT679KnDoFwL0P+C5+jvQcCSa+Bl/B83HxGsvRfK3Q1yQIV/mL6ovLyVN1KGXySSy0fb0xEK/qpDsQqRQc5end3Ux/d8uXJB7lu4igWDCjMtH5DutAnkQ2OSizttVvCVU3D17YZqr6P+2+PxLHnELfnVTfoEIRYjZnpnoQiLZXI3dl40G0cb8W7mfOblHCyhlav35YQwQ8AGqBvWZmgbCXt45Ki+DNtvkacz4/niQMRAFrv4LLRx9FVjK6+N2dJ8V43dwOFJ65e8zVb}
    bastion: 127.0.0.1:45965
  slipway:nodes:
    cp-1: {role: control-plane, address: 10.250.0.12}
    cp-2: {role: control-plane, address: 10.250.0.13}
    worker-1:
      role: worker
      address: 10.250.0.14
      labels: {rack: a}
      kubelet:
        config: {maxPods: 50}
  slipway:backup: {recipients: 
      age1k4twkp8lazs4celj6d6nhtz7ezvvn0lke5hpdnq2pnum96ry9ufqlut9we}
  slipway:maintenance: {revision: 1}
