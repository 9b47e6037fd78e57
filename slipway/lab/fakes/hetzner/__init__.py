"""A fake Hetzner Cloud: its API, and in a lab also its servers, networks, firewalls and load balancers."""
