models:
  - type: main
    engine: openai
    model: stub
    parameters:
      max_retries: 0
passthrough: true
