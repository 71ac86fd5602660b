# Stdout of Codex 0.177.3, run against a scripted model with a fake key.
# Each reply of the model used 100 input tokens (40 cached) and 20 output tokens (5 reasoning).
auth-401: {exit: 1, status: failure, reason: auth}
mcp: {exit: 0, status: success}
proxy-refused: {exit: 1, status: failure, reason: exit_code} # still retrying when it got SIGTERM
quota-429: {exit: 1, status: failure, reason: quota}
rate-limit-429: {exit: 1, status: failure, reason: quota, retryable: true}
rate-limit-429-retry-after: {exit: 1, status: failure, reason: quota, retryable: true}
resume: {exit: 0, status: success, resumes: success}
sigterm: {exit: 1, status: failure, reason: exit_code}
success: {exit: 0, status: success}
success-patch: {exit: 0, status: success}
tool-failure: {exit: 0, status: success}
unknown-model: {exit: 0, status: success}
