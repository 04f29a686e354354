name: nine_zones
palette: inferno  # or jet, or grey
range_c: [30, 40]
per_pixel: false  # true: means over udder pixels, which do not grow with its size
