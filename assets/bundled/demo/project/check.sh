# Runs every test. A test fails by exiting with an error.
expect() {
  [ "$2" = "$3" ] || { echo "FAIL $1: expected $3, got $2"; exit 1; }
  echo "ok   $1"
}
for test in tests/*.sh; do
  (. "./$test") || exit 1
done
