# yaml-language-server: $schema=../../docs/sayso.schema.json
# Typed tools over the reference SQLite server, for the database $DATABASE.

roles:
  support: ["db:*"]
  reader: ["db:read"]

agents:
  db:
    command: [mcp-server-sqlite, --db-path, "${DATABASE}"]
    tools:
      # The server takes any SQL, so its own tools are not listed. It answers with a Python
      # literal, and reports an error as ordinary text.
      get_customer:
        <<: &read
          effect: read
          wraps: read_query
          pin: "a95a29f8a0df9c007fafadb2dceeab15"
          error_when: &is_error text.startswith(("Database error:", "Error:"))
        description: One customer, or None.
        params: {id: int}
        send:
          query: f"SELECT id, name, tier FROM customers WHERE id = {sql(args.id, 'sqlite')}"
        parse: &first_row (literal(text) or [None])[0]
        returns:
          type: [object, "null"]
          properties: &customer
            id: {type: integer}
            name: {type: string}
            tier: {enum: [basic, gold]}

      find_customers:
        <<: *read
        description: Up to 50 customers whose name contains this text.
        params: {name: str}
        send:
          query: >-
            f"SELECT id, name, tier FROM customers
            WHERE instr(name, {sql(args.name, 'sqlite')}) ORDER BY id LIMIT 50"
        parse: literal(text)
        returns: {type: array, items: {type: object, properties: *customer}}

      get_note:
        <<: *read
        description: One note, or None.
        params: {reference: str}
        send:
          query: f"SELECT * FROM notes WHERE reference = {sql(args.reference, 'sqlite')}"
        parse: *first_row

      set_tier:
        <<: &write
          effect: write
          wraps: write_query
          pin: "a208b49b93bc4bcca985322cfb99cfe2"
          error_when: *is_error
          parse: literal(text)[0]
          settle: 0.2
        description: Moves a customer to a tier.
        params: {id: int, tier: [basic, gold]}
        send:
          query: >-
            f"UPDATE customers SET tier = {sql(args.tier, 'sqlite')}
            WHERE id = {sql(args.id, 'sqlite')}"
        grounded: [id]
        lock: f"customer {args.id}"
        before: db.get_customer(id=args.id)
        require:
          the customer exists: before is not None
        after: db.get_customer(id=args.id)
        ensure: after.tier == args.tier
        undo: db.set_tier(id=args.id, tier=before.tier)
        summary: f"Move {before.name} from {before.tier} to {args.tier}"

      add_note:
        <<: *write
        description: Adds a note about a customer.
        params: {customer_id: int, body: {type: string, maxLength: 2000}, reference: str}
        bind: {reference: call.key}
        send:
          query: >-
            f"INSERT OR IGNORE INTO notes
            VALUES {sql([args.reference, args.customer_id, args.body], 'sqlite')}"
        idempotent: true
        grounded: [customer_id]
        after: db.get_note(reference=call.key)
        ensure: after is not None and [after.customer_id, after.body] == [args.customer_id, args.body]
        undo: db.delete_note(reference=call.key)
        summary: 'f"Note on customer {args.customer_id}: {args.body}"'

      delete_note:
        <<: *write
        description: Deletes a note.
        params: {reference: str}
        send:
          query: f"DELETE FROM notes WHERE reference = {sql(args.reference, 'sqlite')}"
        before: db.get_note(reference=args.reference)
        require:
          the note exists: before is not None
        after: db.get_note(reference=args.reference)
        ensure: after is None
        summary: 'f"Delete the note: {before.body}"'

playbooks:
  undo:
    patterns: ["undo [that]"]
    plan: undo()
