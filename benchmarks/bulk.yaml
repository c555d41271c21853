roles:
  customer: ["db:*"]
agents:
  db:
    python: benchmarks.prices:server
    trusted: true
    tools:
      items: {effect: read}
      item: {effect: read}
      reprice:
        effect: write
        grounded: [id]
        before: db.item(id=args.id)
        after: db.item(id=args.id)
        ensure: after.cents == args.cents
        settle: 0
        undo: db.reprice(id=args.id, cents=before.cents)
        summary: f"Change the price of {args.id} from {before.cents} to {args.cents}"
limits:
  tool_calls: 1001
