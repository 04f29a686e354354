# @package _global_
# The first round of the recipe of the model that comes with mastiframe: see docs/model.md.
data:
  simulated: 0.28
  absent:
    eye: [udders] # every picture there shows hindquarters only

train:
  steps: 8500
  batch_size: 10
  # The cattle in `eyes` are metres away. Without this limit, whole animals pass for udders.
  unlabelled_share: 0.02

card:
  limits:
    - It has not been tested on dairy cows, nor against somatic cell counts.
    - Its real udders are those of dairy buffalo, and its real eyes those of distant beef cattle.
    - >-
      Every udder that it has seen from behind is simulated, with skin texture from the real training
      udders. So are all Holsteins, all sunlit coats, and all cattle that stand close to the camera.
    - Only simulated frames show an eye and an udder together, or hold temperatures.
  credits:
    - >-
      udders: Mattia Fonisto, University of Naples Federico II,
      github.com/Uzarel/buffalo-udder-thermal-segmentation (commit 080fb54), ODC-BY.
    - >-
      eyes: A. Tsukamoto, B. Wasserstein, E. H. Kimura Nunes, H. Godoy and F. Piemonte (Inteli),
      with Agropecuaria Vista Alegre, github.com/InteliProjects/Inteli-College-2024-2A-T05-CC09-G01
      (commit 7d6943c), CC BY 4.0.
    - >-
      heads: crops of the pictures in `eyes`.
    - >-
      negatives: github.com/sensationTI/FLIR_IR_Expansion (commit 4d5fffa), Apache 2.0; Brad Dwyer,
      Roboflow thermal-cheetah, through github.com/Abdulrehman786302/Cheetah-detection-from-thermal-images
      (commit 1c0be1a), CC BY 4.0; Stubenvoll and Janaka,
      github.com/Lapland-Robotics/AI.R-Multimodal_Thermal_Dataset (commit eebe10a), CC BY 4.0; HIT-UAV,
      github.com/suojiashun/HIT-UAV-Infrared-Thermal-Dataset (commit c5ce70a), CC BY 4.0.
    - >-
      The encoder started from timm's mobilenetv4_conv_small.e2400_r224_in1k
      (Ross Wightman, Apache 2.0), which was trained on ImageNet-1k.
