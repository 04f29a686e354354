associate:
  method: firth    # or logistic, or published_l1
  correction: null # holm, fdr or none; null is holm, and none for published_l1
  alpha: 0.01      # the L1 penalty of published_l1
  alphas: {app: 0.1, total_protein: 0.1} # and its exceptions, by column
