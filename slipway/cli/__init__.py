"""The `slipway` command. It never wraps what `pulumi` already does well."""
