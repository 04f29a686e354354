name: cle_unet
width: 64           # channels of the first level; each of the next four doubles it
eca: true
centroid: corrected # or literal, or none
ellipse: true
size: [256, 256]
keep_aspect: false
min_confidence: 0.0
regions: [eye, udder]
device: cpu
