"""Opens a zip-based document so that its XML parts can be edited before conversion. Also has XML helpers."""

import io
import posixpath
import re
import zipfile
from html.entities import html5
from typing import Any
from urllib.parse import unquote

from lxml import etree

from reactcli.core.errors import UsageError

Element = Any  # lxml has no type hints

MAX_XML_BYTES = 100_000_000

_MEDIA = re.compile(
    r"\.(png|jpe?g|gif|bmp|tiff?|[ew]mf|svg|webp|wdp|mp\d|m4.|mov|wav|avi|wmv"
    r"|bin|pdf|xls.?|doc.?|[ot]tf|odttf|fntdata|woff2?)$",
    re.IGNORECASE,
)
# `huge_tree` lifts parser limits that real documents exceed. The file size and memory limits still apply.
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False, huge_tree=True
)


class Package:
    """A zip archive whose members are called parts. Part names are case-insensitive."""

    def __init__(self, data: bytes, name: str, max_xml_bytes: int = MAX_XML_BYTES) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._parsed: dict[str, Element] = {}
        self.names = self._archive.namelist()
        members = (member for member in self._archive.infolist() if not _MEDIA.search(member.filename))
        if sum(member.file_size for member in members) > max_xml_bytes:
            raise UsageError(f"{name} is over the limit of {max_xml_bytes // 10**6:,} MB, unpacked.")
        self._names_by_lower_case = {part.lower(): part for part in self.names}

    def has(self, part: str) -> bool:
        return part.lower() in self._names_by_lower_case

    def read(self, part: str) -> bytes:
        return self._archive.read(self._names_by_lower_case.get(part.lower(), part))

    def read_xml(self, part: str) -> Element:
        """Return the root element of an XML part. Any edits to the tree are included in `to_bytes`."""
        if part.lower() not in self._parsed:
            self._parsed[part.lower()] = etree.fromstring(self.read(part).lstrip(b" \r\n"), _PARSER)
        return self._parsed[part.lower()]

    def read_html(self, part: str) -> Element:
        """Like `read_xml`, but for XHTML, which may use HTML entities without declaring them."""
        content = re.sub(rb"&(\w+);", _to_numeric_entity, self.read(part))
        self._parsed[part.lower()] = etree.fromstring(content.lstrip(b" \r\n"), _PARSER)
        return self.read_xml(part)

    def read_relationships(self, part: str) -> list[Element]:
        directory, name = posixpath.split(part)
        rels_part = posixpath.join(directory, "_rels", f"{name}.rels")
        return list(self.read_xml(rels_part)) if self.has(rels_part) else []

    def find_related(self, part: str, kind: str) -> dict[str, str]:
        """Return the parts of one kind, such as "slide", that an Office part refers to, by relationship id.

        Pass "" as `part` for the relationships of the package itself.
        """
        targets = {}
        for relationship in self.read_relationships(part):
            if relationship.get("Type", "").endswith(f"/{kind}"):
                target = posixpath.join("/", posixpath.dirname(part), unquote(relationship.get("Target")))
                targets[relationship.get("Id")] = posixpath.normpath(target).lstrip("/")
        return targets

    def find_main_part(self, default: str) -> str:
        return next(iter(self.find_related("", "officeDocument").values()), default)

    def to_bytes(self, with_media: bool = False) -> bytes:
        """Return the archive with its edits. Media files are emptied unless `with_media` is set."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for part in dict.fromkeys(self.names):
                if part.lower() in self._parsed:
                    archive.writestr(part, etree.tostring(self.read_xml(part), encoding="utf-8"))
                elif with_media or not _MEDIA.search(part):
                    archive.writestr(part, self.read(part))
                else:
                    archive.writestr(part, b"")
        return buffer.getvalue()


def _to_numeric_entity(entity: re.Match[bytes]) -> bytes:
    characters = html5.get(f"{entity[1].decode()};", "")
    return b"".join(b"&#%d;" % ord(character) for character in characters) or entity[0]


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def get_attribute(element: Element | None, name: str, default: str = "") -> str:
    """Return an attribute by its local name. The namespace is ignored, as it differs in Strict Open XML."""
    if element is not None:
        for key, value in element.attrib.items():
            if key.rpartition("}")[2] == name:
                return str(value)
    return default


def is_true(value: str) -> bool:
    return value in ("1", "true", "on")


def is_toggle_on(toggle: Element | None) -> bool:
    """Return whether a toggle element such as <strike/> is present, and not switched off by its value."""
    return toggle is not None and is_true(get_attribute(toggle, "val", "true"))


def build_element(like: Element, name: str, *children: Element, text: str | None = None) -> Element:
    """Return a new element in the same namespace as `like`."""
    element = like.makeelement(f"{{{etree.QName(like).namespace}}}{name}")
    element.text = text
    element.extend(children)
    return element


def replace_with_text(element: Element, text: str = "") -> None:
    """Replace an element with `text`. Unlike lxml's `remove`, this keeps the text after the element."""
    parent = element.getparent()
    previous = element.getprevious()
    text += element.tail or ""
    if text:
        if previous is None:
            parent.text = (parent.text or "") + text
        else:
            previous.tail = (previous.tail or "") + text
    parent.remove(element)


def extract_paragraph_runs(root: Element) -> list[list[str]]:
    """Return the text runs of each paragraph under an element of a Word or PowerPoint file."""
    paragraphs: dict[Element, list[str]] = {}
    for run in root.iter("{*}t", "{*}tab", "{*}br"):
        paragraph = next(run.iterancestors("{*}p"), root)
        paragraphs.setdefault(paragraph, []).append(run.text or " ")
    return list(paragraphs.values())


def extract_plain_text(root: Element) -> str:
    """Return all the text under an element of a Word or PowerPoint file, as a single line."""
    return " ".join(word for runs in extract_paragraph_runs(root) for word in "".join(runs).split())
