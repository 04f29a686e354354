"""How a table's variables relate to mastitis."""
