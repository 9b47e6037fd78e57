# shellcheck shell=bash

container_of() {
  comm -12 <(ctr --namespace k8s.io containers list --quiet "labels.\"io.kubernetes.container.name\"==$1,labels.\"io.kubernetes.pod.namespace\"==kube-system" | sort) \
    <(ctr --namespace k8s.io tasks list | awk '$3 == "RUNNING" {print $1}' | sort)
}

replaced() { [[ $(container_of "$1") != @(""|"$2") ]]; }

# restart_component NAME. The kubelet starts its successor.
restart_component() {
  local old
  old=$(container_of "$1")
  [[ -z $old ]] || ctr --namespace k8s.io tasks kill "$old"
  waiting "for $1 to restart"
  within 180 replaced "$1" "$old" && within 180 api_ready && waited
}
