name: pspnet
encoder: resnet18
pretrained: true
width: 16
centroid: none
ellipse: false
size: [256, 256]
keep_aspect: false
min_confidence: 0.0
regions: [eye, udder]
device: cpu
