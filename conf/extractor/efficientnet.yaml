name: efficientnet
weights: efficientnet_b3.ra2_in1k # a timm name, or a folder with that model's files
clahe: 2.0        # clip limit; 0 for none
palette: inferno  # how temperatures are coloured; pictures keep their own colours
range_c: [25, 42]
