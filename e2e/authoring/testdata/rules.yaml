  event_map:
    - when: {kind: hello}
      set: {session_id: $.chat}
    - when: {kind: exec}
      emit: [{event: tool_call, with: {id: $.n, tool: $.program}}]
    - when: {kind: exit}
      emit: [{event: tool_call, with: {id: $.n, status: $.state}}]
    - when: {kind: bye}
      emit: [{event: result, with: {status: {from: $.state, map: status_map}, output: $.reply.text}}]
  status_map: {done: success, _default: failure}
