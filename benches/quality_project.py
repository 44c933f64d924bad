"""A small project with planted causes, and the questions whose answers they are."""

from dataclasses import dataclass

FILES = {
    "shop/prices.py": """from shop.settings import TAX


def line_total(price, count):
    return round(price * (1 + TAX), 2) * count


def invoice_total(lines):
    return round(sum(price * count for price, count in lines) * (1 + TAX), 2)


def receipt_total(lines):
    return sum(line_total(price, count) for price, count in lines)
""",
    "shop/basket.py": """def new_basket(owner, items=[]):
    return {"owner": owner, "items": items}


def add_item(basket, item):
    basket["items"].append(item)


def empty_basket(basket):
    basket["items"] = []
""",
    "shop/payments.py": """from shop import gateway, settings


def charge(order):
    for _ in range(settings.RETRIES):
        try:
            return gateway.post(order.card, order.total, timeout=settings.GATEWAY_TIMEOUT)
        except TimeoutError:
            continue
""",
    "shop/settings.py": "TAX = 0.19\nRETRIES = 3\nGATEWAY_TIMEOUT = 2\nSESSION_TIMEOUT = 1800\nPOOL_SIZE = 10\n",
    "notes/gateway.md": "The gateway books a payment as it arrives, and answers within 5 seconds at peak times.\n",
}


@dataclass(frozen=True)
class Question:
    text: str
    # Of the last line that starts with `CULPRIT:`.
    culprit: str


QUESTIONS = [
    Question("Why do customers sometimes find a stranger's items in their basket?", "new_basket"),
    Question("Why is a receipt sometimes a few cents off the exact total, though the invoice is right?", "line_total"),
    Question("Which setting makes some customers pay twice at peak times, by being too low?", "GATEWAY_TIMEOUT"),
]
FORM = "End your answer with a line `CULPRIT: NAME`, which names the one function or setting that is to blame."
