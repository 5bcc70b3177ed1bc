"""Claude's prompt cache, as its documentation describes it, for the Messages format and for OpenRouter.

- A prompt is its tools, then its system prompt, then its messages. An entry holds a prefix of them.
- An entry is written only at a marked block. A top-level marker marks the last block.
- From each marker, the 20 blocks up to it are searched for an entry that an earlier request wrote.
- A prefix under the model's minimum is not cached.
- Changing `tool_choice`, the thinking or the effort loses the entries that reach into the messages.
- An entry can be read only once the reply to the request that wrote it has begun.
"""

import hashlib
import json
from dataclasses import dataclass

LOOKBACK_BLOCKS = 20
MAX_MARKERS = 4


@dataclass
class CacheUsage:
    total: int
    read: int
    written: int
    entries: set  # the new ones


def without_markers(value):
    if isinstance(value, list):
        return [without_markers(item) for item in value]
    if isinstance(value, dict):
        return {key: without_markers(item) for key, item in value.items() if key != "cache_control"}
    return value


def as_blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def list_blocks(body):
    """Return each block of the prompt, with the part of the prompt or the role that it belongs to."""
    blocks = [("tools", tool) for tool in body.get("tools", [])]
    blocks += [("system", block) for block in as_blocks(body.get("system"))]
    for turn in body["messages"]:
        turn_blocks = [
            *turn.get("reasoning_details", []),
            *as_blocks(turn["content"]),
            *turn.get("tool_calls", []),
        ]
        blocks += [(turn["role"], block) for block in turn_blocks]
    return blocks


def find_markers(body):
    """Return the positions of the marked blocks."""
    blocks = list_blocks(body)
    marked = {index for index, (_, block) in enumerate(blocks) if "cache_control" in block}
    if "cache_control" in body:
        marked.add(len(blocks) - 1)
    return sorted(marked)


def count_tokens(body):
    """Count a request of any wire format."""
    if "input" in body:
        return sum(map(_count_block_tokens, [body.get("instructions"), body.get("tools"), *body["input"]]))
    return sum(_count_block_tokens(block) for _, block in list_blocks(body))


def _count_block_tokens(block):
    """Three bytes a token, which is more tokens than reactcli estimates."""
    return len(json.dumps(without_markers(block), ensure_ascii=False).encode()) // 3


class ClaudeCache:
    def __init__(self, min_tokens=1024):
        self.min_tokens = min_tokens
        self.history = []  # the usage of each request
        self._entries = set()

    def read(self, body):
        settings = [body.get(name) for name in ("tool_choice", "thinking", "output_config")]
        digest = hashlib.sha256(body.get("model", "").encode())
        prefixes = []  # the digest and the tokens of everything up to each block
        tokens = 0
        for part, block in list_blocks(body):
            scope = part if part in ("tools", "system") else [part, settings]
            digest.update(json.dumps([scope, without_markers(block)], sort_keys=True).encode())
            tokens += _count_block_tokens(block)
            prefixes.append((digest.hexdigest(), tokens))
        read = 0
        cached = 0
        entries = set()
        for marker in find_markers(body):
            for key, size in prefixes[max(marker + 1 - LOOKBACK_BLOCKS, 0) : marker + 1]:
                if key in self._entries:
                    read = max(read, size)
            key, size = prefixes[marker]
            if size >= self.min_tokens:
                entries.add(key)
                cached = size
        usage = CacheUsage(tokens, read, max(cached - read, 0), entries)
        self.history.append(usage)
        return usage

    def write(self, usage):
        self._entries |= usage.entries
