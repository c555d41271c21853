# The policy on cancelling an order, as cases: `sayso contracts test cases.yaml` starts no server.

defaults:
  user: demo
  roles: [customer]
  call: retail.cancel_pending_order(order_id="#W1001", reason="no longer needed")
  reads:
    retail.get_order_details: &order
      order_id: "#W1001"
      user_id: demo
      status: pending
      address: &address
        {address1: 12 Sample Street, address2: "", city: Portland, country: USA, state: OR, zip: "97201"}
      items:
        - {name: Kettle, product_id: "7100", item_id: "7101", price: 34.5, options: {size: 1 litre}}
      fulfillments: []
      payment_history:
        - &paid {transaction_type: payment, amount: 34.5, payment_method_id: paypal_13}
    retail.get_user_details:
      user_id: demo
      name: {first_name: Demo, last_name: Customer}
      email: demo@example.com
      address: *address
      payment_methods: {paypal_13: {source: paypal, id: paypal_13}}
      orders: ["#W1001"]
  answer: &cancelled
    <<: *order
    status: cancelled
    cancel_reason: no longer needed
    payment_history: [*paid, {<<: *paid, transaction_type: refund}]

cases:
  - name: a customer cancels a pending order, and is refunded
    after: {retail.get_order_details: *cancelled}
    expect: {approvers: [requester], verdict: PASS}

  - name: a cancellation with no refund fails
    after:
      retail.get_order_details: {<<: *cancelled, payment_history: [*paid]}
    expect: {verdict: FAIL}

  - name: a lost answer is settled by the read-back
    answer: {$lost: true}
    after: {retail.get_order_details: *cancelled}
    expect: {verdict: PASS}

  - name: a lost answer with nothing to show stays in doubt
    answer: {$lost: true}
    expect: {verdict: UNKNOWN}

  - name: a delivered order cannot be cancelled
    reads:
      retail.get_order_details: {<<: *order, status: delivered}
    expect: {call: refused, because: the order is pending}

  - name: nor can another customer's
    user: other
    expect: {call: refused, because: the customer's own}

  - name: the policy knows two reasons only
    call: retail.cancel_pending_order(order_id="#W1001", reason="too dear")
    expect: {call: refused, because: ordered by mistake}

  - name: the order must be one that the customer named
    intent: Cancel my order
    expect: {call: refused, because: order_id}

  - name: someone with no role may not look
    roles: []
    call: retail.get_order_details(order_id="#W1001")
    expect: refused
