# Runs every test, and reports in TAP.
count=0 failed=0
expect() {
  count=$((count + 1))
  [ "$2" = "$3" ] && echo "ok $count $1" && return
  failed=$((failed + 1))
  echo "not ok $count $1"
  echo "  expected $3, got $2"
}
for test in tests/*.sh; do
  . "./$test"
done
printf '# tests %s\n# pass  %s\n# fail  %s\n' $count $((count - failed)) $failed
[ $failed = 0 ]
