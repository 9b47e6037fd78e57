# For templates/icp-ee-as, with Terraform 0.11.
location       = "North Europe"
resource_group = "payments_rg"
cluster_name   = "payments"
instance_name  = "payments-icp"
zones          = "3"

default_tags {
  Owner         = "platform"
  "Cost Center" = "4711"
}

disable_password_authentication = "true"

ssh_public_key = <<EOF
ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDp6R21eJa759IvvE7T5R/mboBdxzmbBN8NF0K77RyfabMHqnbGhuk3HK9+HWTeuwOlCQxJofJsmo3lsLGyU4olCsVVEmBnVLNlZ+Sxe4uEIhay+pTllPfeSLpRB5KHsZAVDaR7ErzH0Z7+PjE8M6UFTNn3AfuQygPycdOTO8HgzDsGkIOMSMCH+QMldm/fEn1tnNsrLdfYCwlzj7l900fAcQqfIXH+vbYL1/whwjhvDMHUp9GRxcB1t9EXUn7jJR9c1Vl+ZeCJxUa41wtc6Sy9lnr9B3WcHsdjJ4FNovWLmYRyzB3TGAbo3SPm5hgq1R7AG4GRz5yvrGs3ixKDXX8b ops@example.net
EOF

controlplane_subnet_name   = "controlplane_subnet"
controlplane_subnet_prefix = "10.0.1.0/24"

aadClientId       = "5e0c7a31-8d24-4f6b-b1a9-3c2d4e5f6a7b"
aadClientSecret   = "example~client/secret="
icpadmin_password = "example-admin-password-0123456789"

image_location     = "https://paymentsimages.blob.core.windows.net/icp/ibm-cloud-private-x86_64-3.1.2.tar.gz"
image_location_key = "YW4gZXhhbXBsZSBvZiBhIHN0b3JhZ2UgYWNjb3VudCdzIGtleQ=="

# Keys that a map leaves out keep their defaults.
master = {
  nodes                         = "1"
  vm_size                       = "Standard_D8s_v3"
  enable_accelerated_networking = "false"
}

proxy { nodes = "1" }

worker {
  "nodes"            = 2
  "vm_size"          = "Standard_D4s_v3"
  "docker_disk_size" = "200"
}

disabled_management_services = ["istio", "vulnerability-advisor", "storage-glusterfs", "storage-minio", "metering"]
