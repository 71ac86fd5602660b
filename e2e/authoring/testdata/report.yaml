  report:
    format: json
    event_map:
      - emit: [{event: usage, with: {input_tokens: $.tokens.in, output_tokens: $.tokens.out}}]
