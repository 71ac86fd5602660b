apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: tally, name: Tally, description: Counts the lines of a file.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command: [sh, /opt/tally]
    stdin: "{task.statement}"
  sandbox:
    kind: container
    build: {dockerfile: harness/Dockerfile}
  stream: {format: jsonl}
  event_map:
    - emit: [{event: raw}]
