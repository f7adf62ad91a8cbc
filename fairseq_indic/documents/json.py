"""Nested JSON messages. String values are replaced in place, so keys, order, numbers and layout are preserved."""

import json
import re
from functools import partial

from fairseq_indic.documents.base import DocumentContext, TextDocument
from fairseq_indic.documents.messages import DIRECTIVE, Message

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*+")(?P<colon>\s*+:)?|[\[\]{}]')
_CHROME_METADATA_KEYS = ("description", "placeholders")


class JsonDocument(TextDocument):
    """Metadata is not translated: keys that start with `@` or `$`, and the notes in a browser extension's messages."""

    def __init__(self, data: bytes, context: DocumentContext) -> None:
        super().__init__(data, context)
        try:
            root = json.loads(self.text, parse_int=len)  # `int` refuses very long numbers
        except json.JSONDecodeError as error:
            raise context.make_error(error.lineno, f"is not valid JSON: {error.msg.removesuffix(' at')}.") from error
        except RecursionError as error:
            raise context.make_error(None, "is nested too deeply to be read as JSON.") from error
        is_extension = context.name.endswith("messages.json") and isinstance(root, dict)
        is_extension = is_extension and all(isinstance(value, dict) and "message" in value for value in root.values())
        is_skipped, key = [False], ""  # for each open array or object
        is_value_skipped = False
        for token in _TOKEN.finditer(self.text):
            if token["colon"]:
                key = json.loads(token["string"])
                is_metadata = is_extension and len(is_skipped) == 3 and key in _CHROME_METADATA_KEYS
                is_value_skipped = is_skipped[-1] or is_metadata or key.startswith(("@", "$"))
            elif token[0] in "[{":
                is_skipped.append(is_value_skipped)
            elif token[0] in "]}":
                is_skipped.pop()
                is_value_skipped = is_skipped[-1]
            elif key == "@@locale":
                self.add_edit(*token.span(), partial(json.dumps, context.target_language))
            elif not is_value_skipped:
                text = json.loads(token[0])
                self.passages.append(message := Message([text], bool(DIRECTIVE.search(text))))
                self.add_edit(*token.span(), partial(_format_string, message))


def _format_string(message: Message) -> str | None:
    return json.dumps(message.get_target_text(), ensure_ascii=False) if message.is_changed else None
