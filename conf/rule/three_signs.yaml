name: three_signs
signs: [Pain, Hardness, Milk_visibility] # columns of the table
