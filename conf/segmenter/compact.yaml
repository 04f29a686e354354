name: compact
encoder: mobilenetv4_conv_small.e2400_r224_in1k # a timm model
pretrained: true    # or false, or a local weights file for the encoder
eca: true
centroid: corrected # or literal, or none
ellipse: true
size: [256, 320]    # frames are scaled to about this many pixels
keep_aspect: true
min_confidence: 0.7 # a region's mean probability must reach this
regions: [eye, udder]
device: cpu
