event_map:
  - when: {type: thread.started}
    set: {session_id: $.thread_id}
  - when: {type: item.started, item.type: command_execution}
    emit: [{event: tool_call, with: {tool: shell, id: $.item.id, input_summary: $.item.command}}]
  - when: {type: item.completed}
    emit:
      - {when: {item.type: agent_message}, event: message, with: {text: $.item.text}}
      - {when: {item.type: command_execution}, event: tool_call, with: {id: $.item.id, status: $.item.status}}
  - when: {type: turn.completed}
    emit:
      - event: usage
        with:
          input_tokens: $.usage.input_tokens
          cached_tokens: $.usage.cached_input_tokens
          output_tokens: $.usage.output_tokens
          reasoning_tokens: $.usage.reasoning_output_tokens
          input_includes_cache: true
          output_includes_reasoning: true
          running_total: session
      - {event: result, with: {status: success, last_message: true}}
  - when: {type: turn.failed}
    emit: [{event: result, with: {status: failure, detail: $.error.message}}]
