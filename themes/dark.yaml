palette:
  paper: "#161a22"
  raised: "#2b3548"
  line: "#3c4659"
  faint: "#8591a6"
  ink: "#d3dae6"
  blue: "#74aefa"
  teal: "#5fd0d6"
  green: "#8fd18a"
  amber: "#f0bd62"
  red: "#f47d83"
  violet: "#c3a2f7"
roles:
  text: ink on paper
  muted: faint
  border: line
  focus: blue
  title: bold ink
  accent: blue
  brand: bold paper on blue
  selection: bold on raised
  running: teal
  success: green
  attention: amber
  failure: red
  heading: bold violet
  code: green
  quote: italic faint
  link: underlined blue
