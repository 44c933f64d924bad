# In the colours of Solarized light.
inherits: dark
palette:
  paper: "#fdf6e3"
  raised: "#eee8d5"
  line: "#93a1a1"
  faint: "#657b83"
  ink: "#073642"
  blue: "#268bd2"
  teal: "#2aa198"
  green: "#859900"
  amber: "#b58900"
  red: "#dc322f"
  violet: "#6c71c4"
