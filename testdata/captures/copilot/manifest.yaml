# Stdout and usage files of GitHub Copilot CLI 1.0.102, run against a scripted model with fake keys.
# Each reply of the model used 150 input tokens, of which 30 were cached, and 50 output tokens.
auth-401: {exit: 1, status: failure, reason: auth, report: auth-401.usage.json}
autopilot-limit: {exit: 0, status: success}
mcp: {exit: 0, status: success}
no-ca-roots: {exit: 1, status: failure, reason: harness_error}
payment-402: {exit: 1, status: failure, reason: quota}
permission-denied: {exit: 0, status: success}
quota-429: {exit: 1, status: failure, reason: quota}
rate-limit-429: {exit: 1, status: failure, reason: quota, retryable: true}
rate-limit-recovers: {exit: 0, status: success}
resume-first: {exit: 0, status: success, report: resume-first.usage.json}
resume-second: {exit: 0, status: success, report: resume-second.usage.json, resumes: resume-first}
sigterm: {exit: 0, status: cancelled, reason: cancelled, report: sigterm.usage.json}
success: {exit: 0, status: success, report: success.usage.json}
success-anthropic: {exit: 0, status: success, report: success-anthropic.usage.json}
success-responses: {exit: 0, status: success}
tool-failure: {exit: 0, status: success}
