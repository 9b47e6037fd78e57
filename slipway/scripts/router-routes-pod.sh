#!/bin/sh
# Keeps this node's routes to its BGP routers in the kernel. Each line of $ROUTES has a node's name, or `*` for any
# node, then a router and its gateway. The metric keeps these routes apart from the ones that BIRD adds later.
routes() {
  echo "$ROUTES" | while read -r node router gateway; do
    case $node in "$NODE_NAME" | '*') ip route "$1" "$router" via "$gateway" metric 4096 || exit ;; esac
  done
}

trap 'routes delete; exit 0' TERM
while routes replace; do
  sleep 10 &
  wait
done
exit 1
