defaults:
  - auto
  - _self_

name: testo
