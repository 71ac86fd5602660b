# Stdout of Gemini CLI 0.72.0, run against a scripted model with a fake key.
# Each reply of the model used 100 prompt tokens (40 cached), 20 candidate tokens and 5 thought tokens.
auth-401: {exit: 145, status: failure, reason: auth}
mcp: {exit: 0, status: success}
quota-429: {exit: 173, status: failure, reason: quota, retryable: true} # a daily quota
rate-limit-429: {exit: 173, status: failure, reason: quota, retryable: true}
resume: {exit: 0, status: success, resumes: success}
sigterm: {exit: 143, status: failure, reason: exit_code}
sigterm-during-retry: {exit: 143, status: cancelled, reason: cancelled}
success: {exit: 0, status: success}
success-auto-model: {exit: 0, status: success}
tool-failure: {exit: 0, status: success}
