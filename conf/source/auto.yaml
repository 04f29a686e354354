# Each file goes to the first registered source that recognises its content.
name: auto

# For pictures and video that hold no temperatures.
range_c: null  # [coldest, hottest] end of the palette
palette: null  # null is grey, with white hot. Outlines need it only for black_hot

# For matrices that do not say what their numbers mean.
unit: null     # C, F or K; null takes C where that is plausible
scale: null    # degrees in one count of an integer file
offset_c: null # the temperature of count 0; null is absolute zero

# null keeps the value stored in a FLIR file. Fluke files take emissivity, reflected_c and
# window_transmission.
emissivity: null
distance_m: null
air_c: null
reflected_c: null
humidity: null
window_c: null
window_transmission: null
