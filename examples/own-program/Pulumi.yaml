name: shop
description: A cluster from Slipway's components, on servers that the program declares itself
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
plugins:
  providers:
    - name: slipway
      path: plugin
