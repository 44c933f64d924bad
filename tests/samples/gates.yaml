checks:
  café:
    status: enforced
    command: |
      test -f menu.txt
      grep -q "crème" menu.txt
  spelling:
    status: declared
    check: sh spell.sh
  speed:
    status: aspirational
    description: Coffee within a minute
