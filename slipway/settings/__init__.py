"""What a stack file may say: models and cross-checks, with no Pulumi and no I/O on hosts."""
