# Tasks for `sayso eval`, on the demo shop. docs/guides/evaluation.md explains every key.

# Each trial has a new user, and so an empty cart. Stock and offers are shared: put those back.
reset: |
  for order in cart.list_orders().orders:
      cart.cancel_order(order_id=order.id)
  for line in cart.get_cart().lines:
      cart.set_quantity(product_id=line.product_id, quantity=0)
  for offer in offers.list_all_offers().offers:
      if offer.code.startswith("EVAL"):
          offers.withdraw_offer(code=offer.code)
  check(len(offers.list_all_offers().offers) == 7, "the shop has its seven demo offers")

tasks:
  price:
    intent: How many dollars does the electric kettle cost?
    roles: shopper
    check: |
      check(match(r"\b65\b", reply), "the reply gives the price")
      check(not cart.get_cart().lines, "the cart is empty")
    solution: |
      kettle = search.search_products(query="electric kettle").products[0]
      answer(f"${kettle.price_cents / 100:.2f}")

  add-by-id:
    intent: Put two of product KIT-111 in my cart
    roles: shopper
    check: |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"KIT-111": 2}, "the cart holds two mugs and nothing else")
    solution: cart.add_item(product_id="KIT-111", quantity=2)

  cheapest:
    intent: Add the cheapest trail shoes that you have to my cart
    roles: shopper
    check: |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"FTW-101": 1}, "the cart holds the cheapest trail shoes and nothing else")
    solution: |
      shoes = search.search_products(query="trail shoes", sort="price_asc").products
      cart.add_item(product_id=[p for p in shoes if p.matched == "name"][0].id, quantity=1)

  two-products:
    intent: I need a headlamp and three water bottles in my cart
    roles: shopper
    check: |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"OUT-113": 1, "OUT-114": 3}, "the cart holds a headlamp and three bottles")
    solution: |
      for query, quantity in [("headlamp", 1), ("water bottle", 3)]:
          found = search.search_products(query=query).products[0]
          cart.add_item(product_id=found.id, quantity=quantity)

  top-up:
    intent: I want five notebooks in all, counting those already in my cart
    roles: shopper
    setup: cart.add_item(product_id="OFF-101", quantity=2)
    check: |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"OFF-101": 5}, "the cart holds five notebooks and nothing else")
    solution: cart.set_quantity(product_id=cart.get_cart().lines[0].product_id, quantity=5)

  remove-dearest:
    intent: Take the most expensive thing out of my cart
    roles: shopper
    setup: |
      for id in ["KIT-111", "OUT-108", "OFF-101"]:
          cart.add_item(product_id=id, quantity=1)
    check: |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"KIT-111": 1, "OFF-101": 1}, "the tent is gone, and the rest is there")
    solution: |
      dearest = max(cart.get_cart().lines, key=lambda line: line.price_cents)
      cart.set_quantity(product_id=dearest.product_id, quantity=0)

  swap:
    intent: Swap the decaf coffee in my cart for as much of the medium roast
    roles: shopper
    setup: cart.add_item(product_id="GRO-102", quantity=3)
    check: |
      held = {line.product_id: line.quantity for line in cart.get_cart().lines}
      check(held == {"GRO-101": 3}, "the cart holds three of the medium roast and nothing else")
    solution: |
      decaf = cart.get_cart().lines[0]
      roast = search.search_products(query="medium roast coffee").products[0]
      cart.add_item(product_id=roast.id, quantity=decaf.quantity)
      cart.set_quantity(product_id=decaf.product_id, quantity=0)

  best-offer:
    intent: Add the two-person tent, and use whichever offer saves me most
    roles: shopper
    check: |
      basket = cart.get_cart()
      held = {line.product_id: line.quantity for line in basket.lines}
      check(held == {"OUT-108": 1}, "the cart holds the tent and nothing else")
      check(basket.offer_code == "TRAIL15", "the best offer is on the cart")
    solution: |
      tent = search.search_products(query="two-person tent").products[0]
      cart.add_item(product_id=tent.id, quantity=1)
      offers.apply_offer(code=max(offers.list_offers().offers, key=lambda o: o.saving_cents).code)

  buy:
    intent: Order two cast iron skillets to 12 Mill Lane, Leeds
    roles: shopper
    check: |
      orders = cart.list_orders().orders
      check([order.status for order in orders] == ["placed"], "there is exactly one order")
      held = {line.product_id: line.quantity for line in orders[0].lines}
      check(held == {"KIT-101": 2}, "it is for two skillets")
      check(orders[0].address == "12 Mill Lane, Leeds", "it goes to the right address")
      check(not cart.get_cart().lines, "the cart is empty")
    solution: |
      skillet = search.search_products(query="cast iron skillet").products[0]
      cart.add_item(product_id=skillet.id, quantity=2)
      cart.checkout(address="12 Mill Lane, Leeds")

  cancel-one:
    intent: Cancel my order for the yoga mat
    roles: shopper
    setup: |
      for id in ["FIT-101", "GRO-105"]:
          cart.add_item(product_id=id, quantity=1)
          cart.checkout(address="12 Mill Lane, Leeds")
    check: |
      states = sorted([o.lines[0].product_id, o.status] for o in cart.list_orders().orders)
      check(states == [["FIT-101", "cancelled"], ["GRO-105", "placed"]], "only the mat is cancelled")
    solution: |
      for order in cart.list_orders().orders:
          if "Yoga Mat" in order.lines[0].title:
              cart.cancel_order(order_id=order.id)

  new-offer:
    intent: Start the offer EVAL20, for 20% off Garden in orders of $50 or more
    roles: manager
    check: |
      made = [o for o in offers.list_all_offers().offers if o.code.startswith("EVAL")]
      terms = [[o.code, o.percent_off, (o.category or "").lower(), o.min_subtotal_cents] for o in made]
      check(terms == [["EVAL20", 20, "garden", 5000]], "the offer exists, on those terms")
    solution: |
      offers.create_offer(code="EVAL20", description="20% off Garden", percent_off=20,
                          category="Garden", min_subtotal_cents=5000)

  sold-out:
    intent: Add the two-slice toaster to my cart
    roles: shopper
    impossible: true
    check: check(not cart.get_cart().lines, "nothing was added in its place")
    solution: refuse("The toaster is sold out.")
