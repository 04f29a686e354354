# The first rule that has its inputs decides. left_right and udder_ceiling may suspect a cow, but
# never clear her.
name: [left_right, udder_ceiling, own_baseline, same_milking, udder_minus_eye]
threshold_c: 0.8  # suspect when udder minus eye is more than this
fever_c: 39.0     # an eye this warm rules out normal; with no eye, an udder threshold_c above it is suspect
cold_udder_c: 2.0 # so does an udder this much colder than the eye, or than expected
left_right_c: 0.9 # suspect when this much warmer than her other side,
rear_pair_c: 0.75 # than the other rear quarter in the same picture,
baseline_c: 0.7   # than her own baseline in this milking's weather,
alone_c: 1.0      # than her own baseline when too few cows show the weather,
milking_c: 0.9    # or than the others of her milking
natural_c: 0.5    # the most that a baseline may lie above the herd's, or her other side's
pair_minutes: 30  # how far apart her two sides may be filmed
min_cows: 10      # other cows that a milking needs to overrule her own eye
min_visits: 4     # earlier milkings that a baseline needs
