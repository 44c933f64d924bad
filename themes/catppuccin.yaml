# In the colours of Catppuccin Mocha.
inherits: dark
palette:
  paper: "#1e1e2e"
  raised: "#45475a"
  line: "#585b70"
  faint: "#9399b2"
  ink: "#cdd6f4"
  blue: "#89b4fa"
  teal: "#94e2d5"
  green: "#a6e3a1"
  amber: "#f9e2af"
  red: "#f38ba8"
  violet: "#cba6f7"
