# Stdout of OpenCode 1.19.5, run against a scripted model with fake keys.
# Each reply of the model used 100 input, 40 cached, 10 cache-write and 20 output tokens.
auth-401: {exit: 1, status: failure, reason: auth}
mcp: {exit: 0, status: success}
permission-rejected: {exit: 0, status: failure, reason: harness_error}
proxy-refused: {exit: 1, status: failure, reason: harness_error}
quota-429: {exit: 1, status: failure, reason: quota}
rate-limit-429: {exit: 1, status: failure, reason: quota, retryable: true}
resume: {exit: 0, status: success, resumes: success}
sigterm: {exit: 143, status: failure, reason: exit_code}
success: {exit: 0, status: success}
tool-failure: {exit: 0, status: success}
unknown-model: {exit: 1, status: failure, reason: harness_error}
