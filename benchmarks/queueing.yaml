roles:
  customer: ["archive:*"]
agents:
  archive:
    python: benchmarks.queueing:server
    trusted: true
    tools:
      serial: {effect: read, timeout: 1}
      concurrent: {effect: read}
limits:
  tool_calls: 1500
