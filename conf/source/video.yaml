defaults:
  - auto
  - _self_

name: video
