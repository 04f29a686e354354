name: preset
columns: [IURL, IURR, EURL, Temperature]
