event_map:
  - set: {session_id: $.session_id}
    emit:
      - {when: {type: message}, event: message, with: {role: $.role, text: $.content, delta: $.delta}}
      - {when: {type: tool_use}, event: tool_call, with: {tool: $.tool_name, id: $.tool_id}}
      - {when: {type: tool_result}, event: tool_call, with: {id: $.tool_id, status: $.status}}
  - when: {type: result}
    emit:
      - event: usage
        with:
          input_tokens: $.stats.input
          cached_tokens: $.stats.cached
          output_tokens: $.stats.output_tokens
          total_tokens: $.stats.total_tokens
      - event: result
        with: {status: {from: $.status, map: status_map}, last_message: true, detail: $.error.message}
status_map: {success: success, _default: failure}
