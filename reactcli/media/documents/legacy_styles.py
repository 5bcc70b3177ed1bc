"""A workaround for hidden text and superscripts in .doc and .rtf files.

anydoc reports only bold, italic and strikethrough. So before anydoc reads such a file, its real bold and
italic formatting is removed. Hidden and deleted text is then made italic, and superscripts are made bold.
`LegacyWriter` interprets the two styles accordingly.
"""

from reactcli.media.documents.markdown import MarkdownWriter
from reactcli.media.documents.result import enclose


class LegacyWriter(MarkdownWriter):
    def apply_style(self, text: str, is_bold: bool, is_italic: bool, is_struck: bool) -> str:
        if is_italic:
            if text.strip():
                self.notes.append("Hidden text and tracked deletions are left out.")
            return ""
        if is_bold:
            text = enclose(text, "<sup>", "</sup>")
        return super().apply_style(text, False, False, is_struck)
