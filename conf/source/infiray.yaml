defaults:
  - auto
  - _self_

name: infiray
