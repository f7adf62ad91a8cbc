"""The container of DOCX and XLSX files: a ZIP archive of XML parts, which relationships link."""

import posixpath
import zlib
from io import BytesIO
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from lxml import etree

from fairseq_indic.documents.base import Document, DocumentContext
from fairseq_indic.documents.xml import Element, get_local_name, parse_xml
from fairseq_indic.errors import UserError
from fairseq_indic.io.archives import open_archive
from fairseq_indic.text.documents import MAX_DOCUMENT_BYTES


class OfficeDocument(Document):
    """An Office Open XML package. Parts that are not modified are copied byte for byte.

    Args:
        data: The file's content.
        context: Its name and languages.
        root_name: The expected root element of the main part.

    Attributes:
        main_part: The name of the main part.
    """

    def __init__(self, data: bytes, context: DocumentContext, root_name: str) -> None:
        super().__init__(context)
        with open_archive(data, context.name) as archive:
            self._members = {info.filename: (info, self._read_member(archive, info)) for info in archive.infolist()}
        self._names = {name.lower(): name for name in self._members}  # part names ignore case
        self._roots: dict[str, Element] = {}
        self._modified_parts: set[str] = set()
        self.main_part = ""  # whose related parts are those of the package
        self.main_part = next(iter(self.find_related_parts("officeDocument")), "")
        if not self.main_part or get_local_name(self.parse_part(self.main_part, is_modified=False)) != root_name:
            raise context.make_error(None, f"is a ZIP archive, but has no Office {root_name}. Check its suffix.")

    def find_related_parts(self, *relationship_types: str) -> list[str]:
        """Return the names of the parts to which the main part has one of `relationship_types`."""
        directory, base_name = posixpath.split(self.main_part)
        if not (name := self._names.get(posixpath.join(directory, "_rels", f"{base_name}.rels").lower())):
            return []
        parts = []
        for relationship in self.parse_part(name, is_modified=False).iterchildren("{*}Relationship"):
            is_internal = relationship.get("TargetMode") != "External"
            if is_internal and relationship.get("Type", "").rpartition("/")[2] in relationship_types:
                target = posixpath.normpath(posixpath.join("/", directory, relationship.get("Target", ""))).lstrip("/")
                if not (part := self._names.get(target.lower()) or self._names.get(unquote(target).lower())):
                    raise self.make_part_error(target, "is missing")
                parts.append(part)
        return list(dict.fromkeys(parts))

    def parse_part(self, name: str, is_modified: bool = True) -> Element:
        """Return the root of a part, which is parsed once. If `is_modified`, `render` writes it back."""
        if name not in self._roots:
            if len(content := self._members[name][1]) > MAX_DOCUMENT_BYTES:
                raise self.context.make_error(None, f"has over {MAX_DOCUMENT_BYTES:,} bytes in {name}. Split it.")
            self._roots[name] = parse_xml(content, f"{self.context.name}, part {name}")
        if is_modified:
            self._modified_parts.add(name)
        return self._roots[name]

    def make_part_error(self, name: str, problem: str) -> UserError:
        """Return the error for the corrupt part `name`."""
        return UserError(f"{self.context.name}, part {name}, {problem}. Open the file in Office, and save it again.")

    def render(self) -> bytes:
        output = BytesIO()
        with ZipFile(output, "w") as archive:
            for name, (info, content) in self._members.items():
                if name in self._modified_parts:
                    content = etree.tostring(self._roots[name].getroottree(), encoding="UTF-8", standalone=True)
                archive.writestr(info, content)
        return output.getvalue()

    def _read_member(self, archive: ZipFile, info: ZipInfo) -> bytes:
        if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # other decompressors have no output limit
            raise self.make_part_error(info.filename, "has a compression method that Office doesn't use")
        try:
            with archive.open(info) as member:
                return member.read(info.file_size + 1)  # bounded, even if the declared size is false
        except (BadZipFile, EOFError, RuntimeError, ValueError, zlib.error) as error:
            raise self.make_part_error(info.filename, "is corrupt or encrypted") from error
