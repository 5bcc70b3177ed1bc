"""Tells whether a stored result is the answer to what is being asked now."""

import json
import re
from dataclasses import dataclass
from functools import cache

from reactcli.core.files import bundled, bundled_prompt, digest
from reactcli.core.messages import Json, User
from reactcli.guard.secrets import Mask, masked
from reactcli.history.records import Setup
from reactcli.media.blocks import LEFT_OUT, files_in
from reactcli.media.kinds import kind_by_name
from reactcli.spec.spec import AgentSpec, is_same_vendor

# For the model, the prompt and the schema: one digest or two, joined by "_". Either one makes a match.
Digests = dict[str, str]

# What a converter adds to a document's words: labels, the addresses of links, tags and the numbers of lists.
_MARKUP = re.compile(
    r"\[(picture|comment|page |watermark|text box)[^]]*\]|\]\([^)]*\)|</?su[bp]>|^ *[\w(.]{1,8}[.)] ",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ResultInputs:
    """What an answer depends on, beside its question and its files."""

    spec: AgentSpec
    schema: Json | None
    mask: Mask

    def digests(self) -> Digests:
        """A default is also known by its role, so that a new default after an upgrade is no difference."""
        specs = list(self.spec.family())
        models = [str(spec.model_name) for spec in specs if spec.model]
        default_models = [f"default:{self.spec.model_name.vendor}", *models[1:]]
        prompts = [spec.system for spec in specs]
        return {
            "model": _joined(models, default_models if self._is_default_model else models),
            "prompt": _joined(prompts, [_bundled_prompts().get(text, text) for text in prompts]),
            "schema": _joined(self.schema),
        }

    @property
    def _is_default_model(self) -> bool:
        return self.spec.model_source.startswith("the default")

    def differences(self, setup: Setup) -> list[str]:
        """From the setup under which a conversation got its answer."""
        if setup.digests:
            return differing(setup.digests, self.digests())
        # Version 0.2 stored the values, but not whether they were its defaults.
        is_same_prompt = self.mask(setup.system) == self.mask(self.spec.system)
        changed = {
            "model": self.is_other_model(setup.model),
            "prompt": not (is_same_prompt or self.spec.system in _bundled_prompts()),
            "schema": self.is_other_schema(setup),
        }
        return [part for part, has_changed in changed.items() if has_changed]

    def is_other_model(self, stored: str) -> bool:
        name = str(self.spec.model_name)
        return stored != name and not (self._is_default_model and is_same_vendor(stored, name))

    def is_other_schema(self, setup: Setup) -> bool:
        return bool(masked(setup.schema, self.mask) != masked(self.schema, self.mask))


def has_same_files(stored: User, question: User, mask: Mask) -> bool:
    if stored.files_digest:
        return stored.files_digest == question.files_digest
    return _contents(stored, mask) == _contents(question, mask)


def _contents(message: User, mask: Mask) -> list[tuple[str, str]]:
    """For version 0.2, which stored no digest. Its converters differed, so a document counts by its words."""
    contents = []
    for file in files_in(message):
        content = file.sha256
        if file.is_text and file.is_sound():
            content = mask(file.read().decode(errors="replace")).rstrip()
            if kind_by_name(file.name) in ("DOCX", "XLSX"):
                content = "".join(re.findall(r"\w|(?<=\d)[.,](?=\d)|-(?=\d)", _MARKUP.sub("", content)))
        if file.name != LEFT_OUT:
            contents.append((file.name, content))
    return contents


def differing(stored: Digests, today: Digests) -> list[str]:
    """A part that has no stored digest is no difference."""
    return [
        part
        for part, digests in today.items()
        if stored.get(part) and set(stored[part].split("_")).isdisjoint(digests.split("_"))
    ]


def _joined(*values: object) -> str:
    return "_".join(dict.fromkeys(digest(json.dumps(value, sort_keys=True))[:8] for value in values))


@cache
def _bundled_prompts() -> dict[str, str]:
    """The name of each, by its text."""
    return {bundled_prompt(path.stem): f"bundled:{path.stem}" for path in bundled("prompts").glob("*.md")}
