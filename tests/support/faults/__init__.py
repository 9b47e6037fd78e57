"""The fault harness. It knows the product only from outside: by what reaches sshd, and by Pulumi's processes."""
