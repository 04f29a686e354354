defaults:
  - auto
  - _self_

name: matrix
