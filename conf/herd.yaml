herd:
  history_days: 30 # how far back baselines and trends look
  picture_days: 2  # how long the herd file keeps pictures for reports
  frame_days: 14   # how long it keeps the temperatures of frames to review; reviewed ones stay
  replace: false   # true stores files or milk tests anew, in place of what the file has on them
  cow: null        # `history` lists only this cow,
  farm: null       # only this farm,
  since: null      # and only from this day, as 2027-03-04
  list_replaced: false # true makes `history` list the records that were replaced
  test_day: null   # the day of milk tests whose sheet gives none
  rejudge_limit: 8000 # observations that an edit judges again, from the newest milking back
  score_days: 180  # how far back `milk` scores alerts
  alert_budget: 30 # alerts per 1,000 observations that `milk` fits thresholds to

watch:
  poll_s: 1.0      # between looks at the folder
  settle_s: 2.0    # a file is complete once it has not changed for this long
  wait_s: 30.0     # how long an observation that lacks something waits for more files
  once: false      # true stops when nothing is left to do

serve:
  require_token: false # true asks for the access link on loopback too
  sam_directory: null  # a local copy of SAM 2.1, in place of the download
