inherits: dark
palette:
  paper: "#000000"
  line: "#d0d0d0"
  faint: "#d0d0d0"
  ink: "#ffffff"
  blue: "#66d9ff"
  teal: "#00ffff"
  green: "#5fff5f"
  amber: "#ffff00"
  red: "#ff8787"
  violet: "#ffafff"
roles:
  focus: bold amber
  selection: bold paper on ink
