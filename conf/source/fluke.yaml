defaults:
  - auto
  - _self_

name: fluke
