# In the colours of Nord, with grey and red lightened to stay readable.
inherits: dark
palette:
  paper: "#2e3440"
  raised: "#434c5e"
  line: "#4c566a"
  faint: "#9aa5ba"
  ink: "#d8dee9"
  blue: "#81a1c1"
  teal: "#88c0d0"
  green: "#a3be8c"
  amber: "#ebcb8b"
  red: "#d9808a"
  violet: "#b48ead"
