# Stdout of Claude Code 2.1.358, run against a scripted model with fake keys.
# Each reply of the model used 100 input, 30 cached, 20 cache-write and 50 output tokens.
approval: {exit: 0, status: success}
approval-interrupt: {exit: 1, status: cancelled, reason: cancelled} # the stdout of a two-way recording
auth-401: {exit: 1, status: failure, reason: auth}
auth-401-oauth: {exit: 1, status: failure, reason: auth}
background-task: {exit: 0, status: success}
forbidden-403: {exit: 1, status: failure, reason: auth}
max-budget: {exit: 1, status: budget_exceeded, reason: max_cost}
max-turns: {exit: 1, status: budget_exceeded, reason: max_turns}
mcp: {exit: 0, status: success}
mcp-down: {exit: 0, status: success}
no-login: {exit: 1, status: failure, reason: auth}
partial-messages: {exit: 0, status: success}
payment-402: {exit: 1, status: failure, reason: quota}
permission-denied: {exit: 0, status: success}
proxy-refused: {exit: 1, status: failure, reason: harness_error}
quota-credit: {exit: 1, status: failure, reason: quota}
quota-subscription: {exit: 1, status: failure, reason: quota, retryable: true, ended: 2026-12-25T17:23:25Z}
rate-limit-429: {exit: 1, status: failure, reason: quota, retryable: true}
rate-limit-recovers: {exit: 0, status: success}
resume-first: {exit: 0, status: success}
resume-second: {exit: 0, status: success, resumes: resume-first}
resume-unknown: {exit: 1, status: failure, reason: harness_error}
sigint: {exit: 0, status: cancelled, reason: cancelled}
sigterm: {exit: 143, status: failure, reason: exit_code}
slash-prompt: {exit: 0, status: success}
success: {exit: 0, status: success}
success-oauth: {exit: 0, status: success}
tool-failure: {exit: 0, status: success}
