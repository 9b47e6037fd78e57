encryptionsalt: 
  v1:TYy566eIkwo=:v1:7g1McYKom/SUmmzm:fKesMesnpLCXDFhidPO/EMOHloBVcA==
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
    externalEndpoint: 127.0.0.1:40875
    network: routed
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
    apiServer:
      extraArgs: {request-timeout: 2m}
    audit: {}
    files:
      /etc/note:
        content: {secure: 
            v1:U00iaDbYvZp4wbvI:LpT48OvGrdF4Ed/ThbwFPAkYV0y9NVd6+kv6A34=}
        mode: '0600'
    sysctls: {net.core.somaxconn: '2048'}
  slipway:ssh:
    user: ops
    privateKey: {secure: 
        v1:+NC4I3BAglC3UDEF:uSv2jXR3A1fHzqX0047liywM2eOtyOIZcSGhrO2rE06lk3RRUC8MhAfBGXI+Fv/j4HNySQsd5HJMTV6JeDHYHTK4w4o1HgXiJiMsKvYUeG3NsAYNtWHs9XYMK9IOlflqlzHobok3fTFu91UkBJ1+75fST9khJBgDWbYY3xsanjXHZeeKH2alXXxLQlNzpJL4svSgB1qJgJXiUnW2Jyry0w2dJi9ekfOe0WgTEmSx+3HPqlyRPCv/NjQiHMh5lJdN+Nqh1DHDdho9DoZ8lxQV3+OCAs8w0sYfYPt195U7Tdf/tbWJrPF0IXeuf5yi7VoWR3d+0l6tr6KmbMmJqTadxPknF1k8v8SsriKbtwRk7KQ6/NuTCqtc38PsTImQxyz9q5Oi/11tEBM57WQgBPxNcy9WMyq/+vGH3XWofMmzSi2t1CFGw2phFWdJFDgjZSVpS3RTGIyFP5YUHLhjGpnwjsnLy2Exw8nofcDxgflhaTKc7Buc3b1zEPPkTW60INgJd1S644RV6sIoByhoXJkRM5qu}
    bastion: 127.0.0.1:46463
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
      age1j0hpwjc0l559980a9e3438nu0a6yasc2vh4pfnmtpgxuqa2wqf9qxga4dq}
  slipway:maintenance: {revision: 1}
