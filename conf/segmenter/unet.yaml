name: unet
encoder: resnet18
pretrained: true
centroid: none
ellipse: false
size: [256, 256]
keep_aspect: false
min_confidence: 0.0
device: cpu
