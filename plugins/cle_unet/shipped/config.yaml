source:
  name: auto
  range_c: null
  palette: null
  unit: null
  scale: null
  offset_c: null
  emissivity: null
  distance_m: null
  air_c: null
  reflected_c: null
  humidity: null
  window_c: null
  window_transmission: null
segmenter:
  name: compact
  encoder: mobilenetv4_conv_small.e2400_r224_in1k
  pretrained: true
  eca: true
  centroid: corrected
  ellipse: true
  size:
  - 256
  - 320
  keep_aspect: true
  min_confidence: 0.7
  regions:
  - eye
  - udder
  device: cpu
extractor:
  name: region_temperatures
  live_min_c: 32.0
  live_max_c: 43.0
  patchy_c: 3.0
classifier: null
rule:
  name:
  - left_right
  - udder_ceiling
  - own_baseline
  - same_milking
  - udder_minus_eye
  threshold_c: 0.8
  fever_c: 39.0
  cold_udder_c: 2.0
  left_right_c: 0.9
  baseline_c: 0.7
  alone_c: 1.0
  milking_c: 0.9
  natural_c: 0.5
  pair_minutes: 30
  min_cows: 10
  min_visits: 4
selector: null
sampler: null
seed: 2
workers: null
cluster: null
join_minutes: 10
demo:
  cows: 12
segment:
  frames_per_video: 6
data:
  label: null
  label_is: null
  positive: null
  group: null
  farm: null
  time: null
  features: null
  exclude: []
  scc_limit: 200000
  trace: positive
  match_days: 3
  outlines: false
  val_share: 0.2
  split: null
  white: udder
  absent:
    eye:
    - udders
    - negatives
    udder:
    - heads
    - negatives
  simulated: 0.36
  simulator: lane
folds:
  kind: cow
  count: 5
  repeats: null
  test_share: 0.2
  join_copies: true
  file: null
fit:
  copies: 0
  tune: false
  calibrate: false
  threshold: null
  target: 0.9
  inner_folds: 3
  validate: true
evaluation:
  prevalence: 0.2
  draws: 2000
  metric: null
  explained: 3
  baseline: null
  published_protocol: false
train:
  steps: null
  epochs: null
  minutes: 52
  batch_size: 12
  learning_rate: 0.001
  encoder_rate: 0.3
  weight_decay: 0.05
  decay: true
  augment: true
  views: 2
  decoys: 1
  crop:
  - 192
  - 256
  lovasz: 0.5
  centroid: 0.1
  cross_entropy: 2.0
  dice: 1.0
  lovasz_from: 0
  start_blend: 0.3
  unlabelled_share: 0.02
  device: auto
card:
  limits:
  - It has not been tested on dairy cows, nor against somatic cell counts.
  - Its real udders are those of dairy buffalo, and its real eyes those of distant
    beef cattle.
  - Every udder that it has seen from behind is simulated, with skin texture from
    the real training udders. So are all Holsteins, all sunlit coats, and all cattle
    that stand close to the camera.
  - Only simulated frames show an eye and an udder together, or hold temperatures.
  credits:
  - 'udders: Mattia Fonisto, University of Naples Federico II, github.com/Uzarel/buffalo-udder-thermal-segmentation
    (commit 080fb54), ODC-BY.'
  - 'eyes: A. Tsukamoto, B. Wasserstein, E. H. Kimura Nunes, H. Godoy and F. Piemonte
    (Inteli), with Agropecuaria Vista Alegre, github.com/InteliProjects/Inteli-College-2024-2A-T05-CC09-G01
    (commit 7d6943c), CC BY 4.0.'
  - 'heads: crops of the pictures in `eyes`.'
  - 'negatives: github.com/sensationTI/FLIR_IR_Expansion (commit 4d5fffa), Apache
    2.0; Brad Dwyer, Roboflow thermal-cheetah, through github.com/Abdulrehman786302/Cheetah-detection-from-thermal-images
    (commit 1c0be1a), CC BY 4.0; Stubenvoll and Janaka, github.com/Lapland-Robotics/AI.R-Multimodal_Thermal_Dataset
    (commit eebe10a), CC BY 4.0; HIT-UAV, github.com/suojiashun/HIT-UAV-Infrared-Thermal-Dataset
    (commit c5ce70a), CC BY 4.0.'
  - The encoder started from timm's mobilenetv4_conv_small.e2400_r224_in1k (Ross Wightman,
    Apache 2.0), which was trained on ImageNet-1k.
associate:
  method: firth
  correction: null
  alpha: 0.01
  alphas:
    app: 0.1
    total_protein: 0.1
herd:
  history_days: 30
  picture_days: 2
  replace: false
  cow: null
  farm: null
  since: null
  list_replaced: false
  test_day: null
  score_days: 180
  alert_budget: 30
watch:
  poll_s: 1.0
  settle_s: 2.0
  wait_s: 30.0
  once: false
sheet:
  tab: null
  decimal: null
  day_first: null
  scc_unit: null
