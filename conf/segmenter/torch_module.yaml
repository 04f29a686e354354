name: torch_module
module: null # a registered network; segmenter=NAME sets this
channels: 1  # that it takes; the one channel of a frame is repeated
options: {}  # for its constructor
centroid: none
ellipse: false
size: [256, 256]
keep_aspect: false
min_confidence: 0.0
regions: [eye, udder]
device: cpu
