"""`slipway status`.

`expected` reads what the stack has deployed, `observe` looks at the cluster and returns `facts`, and the pure functions
in `checks/` turn both into findings, which `report` collects.
"""
