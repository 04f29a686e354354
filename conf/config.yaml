defaults:
  - _self_
  - associate
  - herd
  - sheet
  - source: auto
  - segmenter: compact
  - extractor: region_temperatures
  - sampler: null
  - selector: null
  - classifier: null
  - rule: default
  - identifier: default
  - experiment: null
  # Logging is the command line's business, and Hydra's own costs start-up time.
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
workers: null     # threads; null uses every core
cluster: null     # a Dask scheduler's address, to measure camera files there
join_minutes: 10  # files of one cow and side within this span are one visit
use_corrections: true # a corrected Labelme file beside a camera file replaces the model's outlines

demo:
  cows: 12

segment:
  frames_per_video: 6

data:
  label: null     # the column with SCC, CMT or yes and no; null finds it by name
  label_is: null  # scc, cmt or yes_no; null goes by the column's name
  positive: null  # the label value, or values, that mean mastitis; null goes by the words
  group: null     # the column with the cow; null finds it by name, and none says that there is none
  farm: null      # the columns with the farm and the date; null finds them by name
  time: null
  features: null  # a table's columns to learn from; null takes all that pass the audit
  exclude: []     # but not these
  scc_limit: 200000 # cells per mL from which a test is positive
  trace: positive # or negative: what a CMT trace counts as
  match_days: 3   # how far a dated milk test may lie from its picture
  horizon_days: 0 # a row is positive if a case follows within this many days
  recovery_days: 14 # after a case: rows there are only history, and another entry is the same case
  outlines: false # true scores a segmenter, even where the data also has labels
  val_share: 0.2  # of the frames whose split is not stated
  split: null     # the split that evaluate scores; null takes test, then val, then all
  white: udder    # what 255 means in a black and white mask
  absent:         # data sets, by folder name, in which no picture shows this region
    eye: []
    udder: []
  simulated: 0.15 # share of training frames
  simulator: lane

folds:
  kind: cow       # or holdout, farm, time
  count: 5
  repeats: null   # null: 3, or 1 above 20,000 observations
  test_share: 0.2 # for holdout and time
  join_copies: true # cows that are copies of each other share a fold
  file: null      # an earlier run's folds.csv, or a table with a fold column

# What is learnt besides the classifier, always within the training folds.
fit:
  copies: 0       # altered copies of each picture of the rarer class; the other is topped up
  tune: false     # try classifier.grid
  calibrate: false
  threshold: null # or youden, sensitivity, specificity: fit rule.threshold
  target: 0.9     # the sensitivity or specificity to reach
  inner_folds: 3
  validate: true  # `train` cross-validates once, for the model's card

evaluation:
  prevalence: 0.2 # for predictive values
  draws: 2000     # of cows, for intervals
  metric: null    # what a sweeper maximises and compare ranks by; null is auc, or udder_iou
  explained: 3    # pictures of where the model looks
  baseline: null  # a second classifier to show beside the first
  published_protocol: false # also show what over-sampling before a split by rows would claim

train:
  # Training ends at whichever of these three comes first.
  steps: 800
  epochs: null
  minutes: null
  batch_size: 8
  learning_rate: null # null: 0.002, or 0.0007 when starting from a model
  encoder_rate: 0.2   # share of that rate for a pretrained encoder
  weight_decay: 0.05
  decay: true         # warm up, then fall to zero
  augment: true
  views: 1            # augmented views of each loaded frame in a batch; more keep a GPU busy
  decoys: 0           # frames of each batch that are made into scenes with no eye or udder
  crop: [192, 256]    # height and width of an augmented crop
  lovasz: 0.5         # loss weights
  centroid: 0.1
  cross_entropy: 2.0
  dice: 1.0
  lovasz_from: 0.6    # share of the run after which Lovász joins; it stalls an untrained network
  start_blend: 0.0    # with --model, the share of its weights in the result, against forgetting
  unlabelled_share: 1.0 # the most of a frame that a region can cover where it is not labelled
  device: auto

card:
  limits: []
  credits: []
