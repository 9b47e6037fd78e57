name: slipway
description: Resources that do nothing
runtime:
  name: python
  options:
    virtualenv: .venv
plugins:
  providers:
    - name: idle
      path: plugin
