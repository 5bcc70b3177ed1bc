"""Decides whether a stored result may be reused, by comparing its inputs with those of the current run."""

import json
import re
from dataclasses import dataclass
from functools import cache

from reactcli.core.files import get_bundled_path, hash_text, read_bundled_prompt
from reactcli.core.messages import Json, User
from reactcli.guard.secrets import Mask, mask_json
from reactcli.history.records import Setup
from reactcli.media.file_blocks import SKIPPED_FILES_NAME, iter_attached_files
from reactcli.media.file_types import guess_type_from_name
from reactcli.spec.spec import AgentSpec, is_same_vendor

# Maps "model", "prompt" and "schema" to one digest, or to two joined by "_". Either digest counts as a match.
Digests = dict[str, str]

# The markup that a converter adds to a document's text: labels, link URLs, tags and list numbers.
_MARKUP = re.compile(
    r"\[(picture|comment|page |watermark|text box)[^]]*\]|\]\([^)]*\)|</?su[bp]>|^ *[\w(.]{1,8}[.)] ",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ResultInputs:
    """The inputs that an answer depends on, apart from the question and its attachments."""

    spec: AgentSpec
    schema: Json | None
    mask: Mask

    def digests(self) -> Digests:
        """Return the digests of the models and prompts of the agent and its sub-agents, and of the schema.

        A default model or bundled prompt gets a second digest, of a label in place of its value. That digest
        still matches after an upgrade has changed the default.
        """
        specs = list(self.spec.walk())
        models = [str(spec.model_name) for spec in specs if spec.model]
        model_labels = models
        if self._is_default_model:
            model_labels = [f"default:{self.spec.model_name.vendor}", *models[1:]]
        prompts = [spec.system for spec in specs]
        prompt_labels = list(map(_label_bundled_prompt, prompts))
        return {
            "model": _join_digests(models, model_labels),
            "prompt": _join_digests(prompts, prompt_labels),
            "schema": _join_digests(self.schema),
        }

    @property
    def _is_default_model(self) -> bool:
        return self.spec.model_source.startswith("the default")

    def find_differences(self, setup: Setup) -> list[str]:
        """Return which of "model", "prompt", "schema", "check" and "mode" differ from a stored answer's."""
        differences = self._find_changed_parts(setup)
        if not set(map(self.mask, self.spec.check)) <= set(map(self.mask, setup.checks)):
            differences.append("check")  # the stored answer has not passed it
        if setup.mode == "plan" and self.spec.mode != "plan":
            differences.append("mode")  # a plan is not the work
        return differences

    def digest_checks(self) -> str:
        """Return a digest of the `--check` commands, or "" if there are none."""
        return _join_digests(sorted(self.spec.check)) if self.spec.check else ""

    def _find_changed_parts(self, setup: Setup) -> list[str]:
        if setup.digests:
            return find_changed_parts(setup.digests, self.digests())
        # Version 0.2 stored the values, but not whether they were the defaults of that version.
        is_same_prompt = self.mask(setup.system) == self.mask(self.spec.system)
        changed = {
            "model": self.is_other_model(setup.model),
            "prompt": not (is_same_prompt or self.spec.system in _bundled_prompt_labels()),
            "schema": self.is_other_schema(setup),
        }
        return [part for part, has_changed in changed.items() if has_changed]

    def is_other_model(self, stored: str) -> bool:
        """Return whether the stored model differs. A default model matches any model of the same vendor."""
        name = str(self.spec.model_name)
        return stored != name and not (self._is_default_model and is_same_vendor(stored, name))

    def is_other_schema(self, setup: Setup) -> bool:
        return bool(mask_json(setup.schema, self.mask) != mask_json(self.schema, self.mask))


def has_same_files(stored: User, question: User, mask: Mask) -> bool:
    if stored.files_digest:
        return stored.files_digest == question.files_digest
    return _comparable_contents(stored, mask) == _comparable_contents(question, mask)


def _comparable_contents(message: User, mask: Mask) -> list[tuple[str, str]]:
    """Return the name and content of each attachment, to compare with a question saved by version 0.2.

    That version stored no digest and had different converters, so a document is reduced to its words.
    """
    contents = []
    for file in iter_attached_files(message):
        content = file.sha256
        if file.is_text and file.is_intact():
            content = mask(file.read().decode(errors="replace")).rstrip()
            if guess_type_from_name(file.name) in ("DOCX", "XLSX"):
                content = "".join(re.findall(r"\w|(?<=\d)[.,](?=\d)|-(?=\d)", _MARKUP.sub("", content)))
        if file.name != SKIPPED_FILES_NAME:
            contents.append((file.name, content))
    return contents


def find_changed_parts(stored: Digests, current: Digests) -> list[str]:
    """Return the parts whose digests do not match. A part with no stored digest counts as unchanged."""
    return [
        part
        for part, digests in current.items()
        if stored.get(part) and set(stored[part].split("_")).isdisjoint(digests.split("_"))
    ]


def _join_digests(*values: object) -> str:
    """Return the distinct short digests of the values, joined by "_"."""
    digests = [hash_text(json.dumps(value, sort_keys=True))[:8] for value in values]
    return "_".join(dict.fromkeys(digests))


def _label_bundled_prompt(prompt: str) -> str:
    """Replace a bundled prompt by its label, and keep any instructions that follow it."""
    for text, label in _bundled_prompt_labels().items():
        if prompt == text or prompt.startswith(f"{text}\n\n"):
            return label + prompt.removeprefix(text)
    return prompt


@cache
def _bundled_prompt_labels() -> dict[str, str]:
    """Return a mapping from the text of each bundled prompt to its label, "bundled:NAME"."""
    return {
        read_bundled_prompt(path.stem): f"bundled:{path.stem}"
        for path in get_bundled_path("prompts").glob("*.md")
    }
