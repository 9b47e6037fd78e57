"""The type tokens of Slipway's resources. They are part of every URN in state, so none ever changes.

A cloud's are in its own module of this package.
"""

IDENTITY = "slipway:index:Identity"
HOST = "slipway:index:Host"
CLUSTER = "slipway:index:Cluster"
NODE = "slipway:index:Node"
NETWORK_CHECK = "slipway:index:NetworkCheck"
KUBELET_VERIFICATION = "slipway:index:KubeletVerification"
DESTROY_CHECK = "slipway:index:DestroyCheck"
LOCAL_PROXY = "slipway:index:LocalProxy"
REVOCATION = "slipway:index:Revocation"
GROUP_BINDINGS = "slipway:index:GroupBindings"
RUNTIME_CLASSES = "slipway:index:RuntimeClasses"
CA_ROTATION = "slipway:index:CaRotation"

CLUSTER_DNS = "slipway:index:ClusterDns"
POLICY_ENFORCEMENT = "slipway:index:PolicyEnforcement"
METRICS_SERVER = "slipway:index:MetricsServer"
LOCAL_STORAGE = "slipway:index:LocalStorage"
ADD_ONS = (CLUSTER_DNS, POLICY_ENFORCEMENT, METRICS_SERVER, LOCAL_STORAGE)
"""Those that come with a kubeadm cluster."""

CONNECTION = "slipway:index:Connection"
POD_NETWORK = "slipway:index:PodNetwork"
CALICO_RECORD = "slipway:index:CalicoRecord"
CILIUM_RECORD = "slipway:index:CiliumRecord"
APPLICATIONS_RECORD = "slipway:index:ApplicationsRecord"
CHART_RETENTION = "slipway:index:ChartRetention"
WAIT = "slipway:index:Wait"
IPSEC_KEY = "slipway:index:IpsecKey"
KUBE_PROXY_REMOVAL = "slipway:index:KubeProxyRemoval"
JOIN_TOKEN = "slipway:index:JoinToken"
NODE_POOL = "slipway:index:NodePool"
POOL_ROSTER = "slipway:index:PoolRoster"
TOKEN_ROTATION = "slipway:index:TokenRotation"
DELETED_BY_KUBECONFIG = (CHART_RETENTION, KUBE_PROXY_REMOVAL, NODE_POOL, "pulumi:providers:kubernetes")
"""The removal of one of these calls the API with the kubeconfig that the last run has left in state."""

IMMUTABLE_GUARD = "slipway:index:Permanent"
REPLACEMENT_GUARD = "slipway:index:Fleet"

ICP_IDENTITY = "slipway:icp:Identity"
ICP_HOST = "slipway:icp:Host"
ICP_MEMBER = "slipway:icp:Member"
ICP_UNINSTALLER = "slipway:icp:Uninstaller"
ICP_INSTALLATION = "slipway:icp:Installation"

LOCAL_FILE = "slipway:index:LocalFile"

LAB_NETWORK = "slipway:lab:Network"
LAB_MIRROR = "slipway:lab:Mirror"
LAB_MACHINE = "slipway:lab:Machine"
LAB_ROUTER = "slipway:lab:Router"
LAB_BALANCER = "slipway:lab:Balancer"

# Components that the `slipway` command looks for in state and in previews.
APPLICATIONS = "slipway:index:Applications"
AUTOSCALER_TOKEN = "slipway:index:AutoscalerToken"
ICP_DEPLOYMENT = "slipway:index:IcpDeployment"
