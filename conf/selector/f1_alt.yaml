# The paper gives its four features in two ways. This is the list that its figures use.
name: preset
columns: [IURL, IUFL, IURR, Temperature]
