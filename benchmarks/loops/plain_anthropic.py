"""The baseline for Claude: a tool loop on the `anthropic` package and nothing else."""

import sys

from anthropic import Anthropic

parameters = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
tools = [{"name": "add", "input_schema": parameters}]
client, messages = Anthropic(), [{"role": "user", "content": sys.argv[1]}]
while True:
    (block,) = client.messages.create(model="test", max_tokens=1024, messages=messages, tools=tools).content
    if block.type != "tool_use":
        break
    result = {"type": "tool_result", "tool_use_id": block.id, "content": f"sum={sum(block.input.values())}"}
    messages += [{"role": "assistant", "content": [block.to_dict()]}, {"role": "user", "content": [result]}]
print(block.text)
