"""How .doc and .rtf files get hidden and raised text past anydoc, which knows only bold, italic and struck.

Before anydoc reads such a file, its real bold and italics are switched off. Hidden and deleted text is made
italic, and raised text bold. The writer here then reads the two styles in that sense.
"""

from reactcli.media.documents.markdown import MarkdownWriter
from reactcli.media.documents.result import enclosed


class LegacyWriter(MarkdownWriter):
    def styled(self, text: str, is_bold: bool, is_italic: bool, is_struck: bool) -> str:
        if is_italic:
            if text.strip():
                self.notes.append("Hidden text and tracked deletions are left out.")
            return ""
        if is_bold:
            text = enclosed(text, "<sup>", "</sup>")
        return super().styled(text, False, False, is_struck)
