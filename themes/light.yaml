inherits: dark
palette:
  paper: "#fbfaf7"
  raised: "#dde6f5"
  line: "#bcc1ca"
  faint: "#656d7b"
  ink: "#252a33"
  blue: "#1f5fc4"
  teal: "#08747f"
  green: "#27762f"
  amber: "#9a5b00"
  red: "#bd2b36"
  violet: "#7040b8"
