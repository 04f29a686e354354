name: udder_ceiling
threshold_c: 0.8  # suspect when an udder with no eye is this much above fever_c
fever_c: 39.0
cold_udder_c: 2.0
