event_map:
  - set: {session_id: $.sessionId}
    emit:
      - {when: {type: assistant.message}, event: message, with: {text: $.data.content}}
      - {when: {type: tool.execution_start}, event: tool_call, with: {tool: $.data.toolName, id: $.data.toolCallId}}
      - when: {type: tool.execution_complete}
        event: tool_call
        with: {id: $.data.toolCallId, status: {from: $.data.success, map: success_map}}
      - {when: {type: result, exitCode: 0}, event: result, with: {status: success, last_message: true}}
report:
  event_map:
    - for_each: $.modelMetrics
      emit:
        - event: usage
          with:
            input_tokens: $.usage.inputTokens
            cached_tokens: $.usage.cacheReadTokens
            output_tokens: $.usage.outputTokens
            input_includes_cache: true
            running_total: session
success_map: {"true": ok, "false": error}
