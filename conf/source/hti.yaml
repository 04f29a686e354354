defaults:
  - auto
  - _self_

name: hti
