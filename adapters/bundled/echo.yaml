# yaml-language-server: $schema=../adapter.schema.json
apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata:
  id: echo
  name: Echo
  description: A scripted stand-in for an agent. It needs no registry, model or key.
spec:
  launch:
    command: [paddock-echo]
    stdin: "{task.statement}"
  resume:
    arg: ["{resume.token}"]
  on_unanswerable: relay
  interaction:
    driver: hold-stream
    hold_stream:
      args: [--live]
      start: '{"text": "{task.statement}"}'
      grant: '{"ok": true}'
      refuse: '{"ok": false, "text": "{answer.text}"}'
      answer: '{"ok": true, "text": "{answer.text}"}'
  stream:
    format: jsonl
  event_map:
    - when: { type: session }
      set: { session_id: "$.id" }
    - when: { type: say }
      emit:
        - event: message
          with: { role: assistant, text: "$.text" }
    - when: { type: tool }
      emit:
        - event: tool_call
          with: { id: "$.id", tool: "$.name", input_summary: "$.input" }
    - when: { type: tool_done }
      emit:
        - event: tool_call
          with:
            id: "$.id"
            tool: "$.name"
            status: { from: "$.ok", map: tool_status_map }
    - when: { type: ask }
      emit:
        - event: approval_requested
          with: { capability: "$.text" }
    - when: { type: question }
      emit:
        - event: input_requested
          with: { question: "$.text" }
    - when: { type: usage }
      emit:
        - event: usage
          with: { input_tokens: "$.input", output_tokens: "$.output", cost_usd: "$.cost" }
    - when: { type: done }
      emit:
        - event: result
          with:
            status: { from: "$.ok", map: status_map }
            output: "$.text"
  tool_status_map: { "true": ok, _default: error }
  status_map: { "true": success, _default: failure }
  sandbox:
    kind: container
    build:
      dockerfile: "paddock:echo"
    network: deny
provenance:
  authored_by: human
  version: 1.0.0
