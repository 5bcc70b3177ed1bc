"""The baseline: a tool loop on the `openai` package and nothing else."""

import json
import sys
import time

from openai import OpenAI

parameters = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
tools = [{"type": "function", "function": {"name": "add", "parameters": parameters}}]
client, messages = OpenAI(), [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = client.chat.completions.create(model="test", messages=messages, tools=tools).choices[0].message
    if not reply.tool_calls:
        break
    messages.append(reply.to_dict())
    for call in reply.tool_calls:
        if call.function.name == "wait":
            time.sleep(1)
        total = sum(json.loads(call.function.arguments).values())
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"sum={total}"})
print(reply.content)
