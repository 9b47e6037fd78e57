"""What a cluster with `localProxy` needs of its Cluster and its Nodes. `resources/local_proxy.py` has the rest."""
