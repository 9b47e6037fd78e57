# IBM Cloud Private's Enterprise Edition on Azure, from IBM's tarball in a storage account of yours.
# Log in with `az login`, put the network that you run Pulumi from in `allowedNetworks`, and store the key with:
#   pulumi config set --secret --path slipway:icp.tarball.accountKey
config:
  slipway:icp:
    name: myicp
    image: ibmcom/icp-inception-amd64:3.1.2-ee
    tarball:
      url: https://example.blob.core.windows.net/icp/ibm-cloud-private-x86_64-3.1.2.tar.gz
      accountKey: {secure: replace-me}
  slipway:azure:
    location: swedencentral
    allowedNetworks: [203.0.113.0/24]
  slipway:nodes:
    boot: {hostGroups: boot}
  slipway:pools:
    master: {hostGroups: master, count: 1}  # 3 for high availability
    proxy: {hostGroups: proxy, count: 1}
    worker: {count: 1}
