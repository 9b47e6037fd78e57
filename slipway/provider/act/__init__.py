"""Steps that change hosts and clusters. Each can be run twice."""
