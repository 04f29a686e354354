name: preset
columns: [IUFL, EUFL, IUFR, EUFR, IURL, EURL, IURR, EURR, Temperature]
