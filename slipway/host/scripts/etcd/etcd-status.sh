# shellcheck shell=bash
. lib/base.sh
. lib/node.sh
. lib/etcd.sh

etcd_facts
