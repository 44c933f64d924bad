. src/basket.sh
expect "an empty basket" "$(subtotal)" 0
expect "two items" "$(subtotal 1250 499)" 1749
