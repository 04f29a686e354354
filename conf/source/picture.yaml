defaults:
  - auto
  - _self_

name: picture
