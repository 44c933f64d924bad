# The terminal's own colours. Every theme builds on this one unless it inherits another.
roles:
  text: default
  muted: dim
  border: dim
  focus: cyan
  title: bold
  accent: cyan
  brand: bold reversed cyan
  selection: bold reversed
  running: cyan
  success: green
  attention: yellow
  failure: red
  heading: bold magenta
  code: green
  quote: italic dim
  link: underlined cyan
