name: columns
