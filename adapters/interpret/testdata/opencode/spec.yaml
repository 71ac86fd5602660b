event_map:
  - set: {session_id: $.sessionID, turn: $.part.messageID}
    emit:
      - {when: {type: text}, event: message, with: {text: $.part.text}}
      - when: {type: tool_use}
        event: tool_call
        with: {tool: $.part.tool, id: $.part.callID, status: $.part.state.status}
      - when: {type: step_finish}
        event: usage
        with:
          input_tokens: $.part.tokens.input
          cached_tokens: $.part.tokens.cache.read
          cache_write_tokens: $.part.tokens.cache.write
          output_tokens: $.part.tokens.output
      - {when: {type: step_finish, part.reason: stop}, event: result, with: {status: success, last_message: true}}
      - when: {type: error}
        event: result
        with: {status: failure, reason: {from: $.error.data.statusCode, map: reason_map}}
reason_map: {"401": auth}
