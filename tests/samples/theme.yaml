# Café colours
inherits: dark
palette:
  paper: "#201810"
  ink: "#f0e6d2"
