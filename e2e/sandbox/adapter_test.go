package sandbox

// adapter is an adapter whose harness is sh. sandbox continues a flow mapping.
func adapter(id, sandbox string) string {
	return `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: ` + id + `, name: Test, description: Runs its task as a shell script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command: [sh, -c, 'finish() { echo "{\"type\":\"done\",\"text\":\"$*\"}"; }; eval "$(cat)"']
    stdin: "{task.statement}"
  stream: {format: jsonl}
  sandbox: {kind: container, ` + sandbox + `}
  event_map:
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
    - when: {type: delta}
      emit: [{event: message, with: {text: $.text, delta: true}}]
`
}
