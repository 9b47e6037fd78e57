"""Reading a cluster that runs already as settings, and deciding whether Slipway can take it over."""
