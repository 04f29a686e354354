# For what a manifest, label sheet or herd table leaves ambiguous. null reads it from the sheet.
sheet:
  tab: null       # of a workbook with several tables
  decimal: null   # point or comma
  day_first: null # true reads 03/04/2027 as 3 April
  scc_unit: null  # cells, thousands, millions or a factor such as 10000, per mL
