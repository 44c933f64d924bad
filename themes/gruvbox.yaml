# In the colours of Gruvbox dark.
inherits: dark
palette:
  paper: "#282828"
  raised: "#504945"
  line: "#665c54"
  faint: "#a89984"
  ink: "#ebdbb2"
  blue: "#83a598"
  teal: "#8ec07c"
  green: "#b8bb26"
  amber: "#fabd2f"
  red: "#fb4934"
  violet: "#d3869b"
