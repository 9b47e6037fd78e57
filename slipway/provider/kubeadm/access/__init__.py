"""Who may use the cluster with a client certificate: its administrators, and named users."""
