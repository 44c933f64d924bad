# The sum of some prices, in cents.
subtotal() {
  sum=0
  for price in "$@"; do sum=$((sum + price)); done
  echo "$sum"
}
