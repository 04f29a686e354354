name: hot_udder
limit_c: 38.5
