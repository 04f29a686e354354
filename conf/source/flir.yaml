defaults:
  - auto
  - _self_

name: flir
