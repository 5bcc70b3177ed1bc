"""Model providers, and the wrappers that add tool calling, retries and a cost limit to them.

- `base.py`: the `Provider` interface and the `Request` that it takes.
- `catalog.py`: the built-in vendors, such as groq or ollama, with their URLs and API key variables.
- `providers/`: one module for each wire format (Anthropic Messages, OpenAI Chat Completions and Responses).
- `transport/`: HTTP clients, server-sent events and error classification.
- `context_window.py`, `window_probes.py`: how much input a model takes.
- `embedded/`: the provider that runs a GGUF model inside this process.
- `native.py`, `text/`: tool calling, through the API's own support or in plain text.
- `retry.py`, `cost_limit.py`: wrappers that work with every wire format.

To add a service that speaks an existing wire format, add an entry to `VENDORS` in `catalog.py`.
To add a wire format, see `providers/__init__.py`.
"""
