  event_map:
    - when: {kind: bye}
      emit: [{event: result, with: {status: success, output: $.reply.txt}}]
