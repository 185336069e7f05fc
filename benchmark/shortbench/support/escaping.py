"""Keeping a user's text as text in Markdown."""

import re


def markdown_text(text: str) -> str:
    """Writes punctuation as character references, which Markdown and HTML leave alone."""
    # An underscore between letters and the @ of a version are harmless, and names are full of them.
    special = r"[\\`{}\[\]<>|&#!~$]|@(?!\d+(?:$|[),:]))|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    line = re.sub(r"[^\S\xa0]+", " ", text).strip()
    line = re.sub(special, lambda found: f"&#{ord(found[0])};", line).replace("\xa0", "&nbsp;")
    return line.replace("*", "\\*")  # it marks scores, which are also read in a terminal


def markdown_code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}sh\n{text}\n{fence}"
