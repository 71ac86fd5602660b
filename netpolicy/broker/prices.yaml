# US dollars for a million tokens, at the standard tier and for a short context.
# They come from the table of models inside OpenCode 1.19.5, and were never checked against a bill.
date: 2026-12-25
models:
  claude-fable-5: {input: 10, cached: 1, cache_write: 12.5, output: 50}
  claude-fable-5-1: {input: 10, cached: 0.25, cache_write: 12.5, output: 50}
  claude-haiku-4-5: {input: 1, cached: 0.1, cache_write: 1.25, output: 5}
  claude-haiku-5-5: {input: 0.1, cached: 0.01, cache_write: 0.125, output: 0.5}
  claude-opus-4-5: {input: 5, cached: 0.5, cache_write: 6.25, output: 25}
  claude-opus-4-6: {input: 5, cached: 0.5, cache_write: 6.25, output: 25}
  claude-opus-4-7: {input: 5, cached: 0.5, cache_write: 6.25, output: 25}
  claude-opus-4-8: {input: 5, cached: 0.5, cache_write: 6.25, output: 25}
  claude-opus-5: {input: 5, cached: 0.5, cache_write: 6.25, output: 25}
  claude-opus-5-5: {input: 4, cached: 0.2, cache_write: 5, output: 20}
  claude-sonnet-4-5: {input: 3, cached: 0.3, cache_write: 3.75, output: 15}
  claude-sonnet-4-6: {input: 3, cached: 0.3, cache_write: 3.75, output: 15}
  claude-sonnet-5: {input: 2, cached: 0.2, cache_write: 2.5, output: 10}
  claude-sonnet-5-5: {input: 2, cached: 0.1, cache_write: 2.5, output: 10}
  gpt-4.1: {input: 2, cached: 0.5, output: 8}
  gpt-4.1-mini: {input: 0.4, cached: 0.1, output: 1.6}
  gpt-4.1-nano: {input: 0.1, cached: 0.025, output: 0.4}
  gpt-4o: {input: 2.5, cached: 1.25, output: 10}
  gpt-4o-2024-05-13: {input: 5, output: 15}
  gpt-4o-mini: {input: 0.15, cached: 0.075, output: 0.6}
  gpt-5: {input: 1.25, cached: 0.125, output: 10}
  gpt-5-mini: {input: 0.25, cached: 0.025, output: 2}
  gpt-5-nano: {input: 0.05, cached: 0.005, output: 0.4}
  gpt-5-pro: {input: 15, output: 120}
  gpt-5.1: {input: 1.25, cached: 0.125, output: 10}
  gpt-5.2: {input: 1.75, cached: 0.175, output: 14}
  gpt-5.2-pro: {input: 21, output: 168}
  gpt-5.3-codex: {input: 1.75, cached: 0.175, output: 14}
  gpt-5.3-codex-spark: {input: 1.75, cached: 0.175, output: 14}
  gpt-5.4: {input: 2.5, cached: 0.25, output: 15}
  gpt-5.4-mini: {input: 0.75, cached: 0.075, output: 4.5}
  gpt-5.4-nano: {input: 0.2, cached: 0.02, output: 1.25}
  gpt-5.4-pro: {input: 30, output: 180}
  gpt-5.5: {input: 5, cached: 0.5, output: 30}
  gpt-5.5-pro: {input: 30, output: 180}
  gpt-5.6: {input: 4, cached: 0.4, cache_write: 5, output: 20}
  gpt-5.6-luna: {input: 0.2, cached: 0.02, cache_write: 0.25, output: 1.2}
  gpt-5.6-sol: {input: 4, cached: 0.4, cache_write: 5, output: 20}
  gpt-5.6-terra: {input: 2, cached: 0.2, cache_write: 2.5, output: 12}
  gpt-6-astra: {input: 10, cached: 1, cache_write: 12.5, output: 50}
  gpt-6-luna: {input: 0.1, cached: 0.01, cache_write: 0.125, output: 0.5}
  gpt-6-sol: {input: 2, cached: 0.2, cache_write: 2.5, output: 10}
  gpt-6.1-sol: {input: 2, cached: 0.1, cache_write: 2.5, output: 10}
  gpt-6.1-terra: {input: 1, cached: 0.05, cache_write: 1.25, output: 5}
  o3: {input: 2, cached: 0.5, output: 8}
  o3-mini: {input: 1.1, cached: 0.55, output: 4.4}
  o3-pro: {input: 20, output: 80}
  o4-mini: {input: 1.1, cached: 0.275, output: 4.4}
  gemini-2.5-flash: {input: 0.3, cached: 0.03, output: 2.5}
  gemini-2.5-flash-lite: {input: 0.1, cached: 0.01, output: 0.4}
  gemini-2.5-pro: {input: 1.25, cached: 0.125, output: 10}
  gemini-3-flash-preview: {input: 0.5, cached: 0.05, output: 3}
  gemini-3.1-flash-lite: {input: 0.25, cached: 0.025, output: 1.5}
  gemini-3.1-flash-lite-preview: {input: 0.25, cached: 0.025, output: 1.5}
  gemini-3.1-pro-preview: {input: 2, cached: 0.2, output: 12}
  gemini-3.1-pro-preview-customtools: {input: 2, cached: 0.2, output: 12}
  gemini-3.5-flash: {input: 1.5, cached: 0.15, output: 9}
  gemini-3.5-flash-lite: {input: 0.3, cached: 0.03, output: 2.5}
  gemini-3.6-flash: {input: 0.75, cached: 0.075, output: 3.75}
  gemini-3.7-flash: {input: 0.75, cached: 0.075, output: 3.75}
  gemini-3.8-flash: {input: 0.75, cached: 0.075, output: 3.75}
  gemini-4-argon: {input: 2, cached: 0.1, output: 10}
  # Not in that table. The 5-5 models' prices give exactly the costs that Claude Code 2.1.358 reports for these.
  claude-opus-5-6: {input: 4, cached: 0.2, cache_write: 5, output: 20}
  claude-sonnet-5-6: {input: 2, cached: 0.1, cache_write: 2.5, output: 10}
