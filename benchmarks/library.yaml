roles:
  reader: ["library:*"]
agents:
  library:
    python: benchmarks.library:server
    trusted: true
    tools:
      chapter: {effect: read}
limits:
  seconds: 3600
  open_streams: 100000
  requests_per_minute: 100000000
