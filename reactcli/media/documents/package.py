"""A document that is a zip archive of XML, opened so that its parts can be changed before it is converted."""

import io
import posixpath
import re
import zipfile
from html.entities import html5
from typing import Any
from urllib.parse import unquote

from lxml import etree

from reactcli.core.errors import UsageError

Element = Any  # lxml has no types

MAX_XML_BYTES = 100_000_000

_MEDIA = re.compile(
    r"\.(png|jpe?g|gif|bmp|tiff?|[ew]mf|svg|webp|wdp|mp\d|m4.|mov|wav|avi|wmv"
    r"|bin|pdf|xls.?|doc.?|[ot]tf|odttf|fntdata|woff2?)$",
    re.IGNORECASE,
)
# `huge_tree` lifts limits that real documents pass. The limits on the whole file and on memory still hold.
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False, huge_tree=True
)


class Package:
    def __init__(self, data: bytes, name: str, max_xml_bytes: int = MAX_XML_BYTES) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._parsed: dict[str, Element] = {}
        self.names = self._archive.namelist()
        members = (member for member in self._archive.infolist() if not _MEDIA.search(member.filename))
        if sum(member.file_size for member in members) > max_xml_bytes:
            raise UsageError(f"{name} is over the limit of {max_xml_bytes // 10**6:,} MB, unpacked.")
        self._by_lower_case = {each.lower(): each for each in self.names}

    def has(self, part: str) -> bool:
        return part.lower() in self._by_lower_case

    def read(self, part: str) -> bytes:
        return self._archive.read(self._by_lower_case.get(part.lower(), part))

    def xml(self, part: str) -> Element:
        """The part's root. What is changed in it is in `to_bytes`."""
        if part.lower() not in self._parsed:
            self._parsed[part.lower()] = etree.fromstring(self.read(part).lstrip(b" \r\n"), _PARSER)
        return self._parsed[part.lower()]

    def html(self, part: str) -> Element:
        """The same for XHTML, which may use the entities of HTML without declaring them."""
        content = re.sub(rb"&(\w+);", _as_number, self.read(part))
        self._parsed[part.lower()] = etree.fromstring(content.lstrip(b" \r\n"), _PARSER)
        return self.xml(part)

    def relationships(self, part: str) -> list[Element]:
        directory, name = posixpath.split(part)
        listing = posixpath.join(directory, "_rels", f"{name}.rels")
        return list(self.xml(listing)) if self.has(listing) else []

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind, such as "slide", that an Office part refers to, by id. "" is the package."""
        found = {}
        for relationship in self.relationships(part):
            if relationship.get("Type", "").endswith(f"/{kind}"):
                target = posixpath.join("/", posixpath.dirname(part), unquote(relationship.get("Target")))
                found[relationship.get("Id")] = posixpath.normpath(target).lstrip("/")
        return found

    def main_part(self, usual: str) -> str:
        return next(iter(self.related("", "officeDocument").values()), usual)

    def to_bytes(self, with_media: bool = False) -> bytes:
        written = io.BytesIO()
        with zipfile.ZipFile(written, "w") as archive:
            for part in dict.fromkeys(self.names):
                if part.lower() in self._parsed:
                    archive.writestr(part, etree.tostring(self.xml(part), encoding="utf-8"))
                elif with_media or not _MEDIA.search(part):
                    archive.writestr(part, self.read(part))
                else:
                    archive.writestr(part, b"")
        return written.getvalue()


def _as_number(entity: re.Match[bytes]) -> bytes:
    characters = html5.get(f"{entity[1].decode()};", "")
    return b"".join(b"&#%d;" % ord(character) for character in characters) or entity[0]


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """By its name without the namespace, which Strict Open XML spells in another way."""
    if element is not None:
        for key, value in element.attrib.items():
            if key.rpartition("}")[2] == name:
                return str(value)
    return default


def is_on(value: str) -> bool:
    return value in ("1", "true", "on")


def is_set(switch: Element | None) -> bool:
    """For an element such as <strike/>, which is on unless its value says otherwise."""
    return switch is not None and is_on(attribute(switch, "val", "true"))


def new_element(like: Element, name: str, *children: Element, text: str | None = None) -> Element:
    """An element in the namespace of another."""
    element = like.makeelement(f"{{{etree.QName(like).namespace}}}{name}")
    element.text = text
    element.extend(children)
    return element


def replace_with_text(element: Element, text: str = "") -> None:
    """Remove an element. Unlike lxml's own `remove`, this keeps the text that follows it."""
    parent, previous = element.getparent(), element.getprevious()
    if text := text + (element.tail or ""):
        if previous is None:
            parent.text = (parent.text or "") + text
        else:
            previous.tail = (previous.tail or "") + text
    parent.remove(element)


def paragraph_pieces(root: Element) -> list[list[str]]:
    """The runs of text of each paragraph in a part of a Word or PowerPoint file."""
    paragraphs: dict[Element, list[str]] = {}
    for piece in root.iter("{*}t", "{*}tab", "{*}br"):
        paragraph = next(piece.iterancestors("{*}p"), root)
        paragraphs.setdefault(paragraph, []).append(piece.text or " ")
    return list(paragraphs.values())


def plain_words(root: Element) -> str:
    """All the text of such a part, as one line."""
    return " ".join(word for pieces in paragraph_pieces(root) for word in "".join(pieces).split())
