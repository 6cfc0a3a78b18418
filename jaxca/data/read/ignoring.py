"""Choosing among a folder's files by globs and by git's ignore files, which have the same syntax."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from posixpath import basename, dirname
from typing import Any

from jaxca.data.read.files import File
from jaxca.errors import JaxcaError


def matching(paths: Iterable[str], globs: Sequence[str]) -> set[str]:
    """Return the paths that match a glob. One without a slash, such as `*.md` or `drafts`, matches at any depth."""
    if not globs:
        return set()
    from pathspec import GitIgnoreSpec

    try:
        rules = GitIgnoreSpec.from_lines(glob.removeprefix(".") if glob.startswith("./") else glob for glob in globs)
    except ValueError as error:
        raise JaxcaError(f"cannot read the globs {list(globs)}: {error}. Write them like *.md or docs/**.") from error
    return {path for path in paths if rules.match_file(path)}


def ignored_by_git(paths: Iterable[str], found: Mapping[str, File], folder: Path | None) -> set[str]:
    """Return the paths that git ignores, by the `.gitignore` files among `found` and above a local `folder`."""
    top = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None) if folder else None
    base = PurePosixPath(folder.relative_to(top).as_posix()) if folder and top else PurePosixPath()
    contents = {base / dirname(path): _content(file) for path, file in found.items() if basename(path) == ".gitignore"}
    if top:
        for parent in base.parents:
            contents[parent] = _content(top / parent / ".gitignore")
        contents[PurePosixPath()] = _content(top / ".git/info/exclude") + "\n" + contents.get(PurePosixPath(), "")
    rules = {parent: _rules(content) for parent, content in contents.items() if content.strip()}
    if not rules:
        return set()

    from pathspec import PathSpec

    # GitIgnoreSpec ranks a pattern for files above one for folders, which is wrong when a folder itself is judged.
    folder_rules = {parent: PathSpec(own.patterns) for parent, own in rules.items()}

    top_prefix = f"{base}/" if base.parts else ""

    @cache
    def rules_above(folder: str) -> list[tuple[int, PurePosixPath]]:
        """Return the folders with rules for this one's entries, the nearest first, after the length of their paths."""
        parents = (PurePosixPath(folder), *PurePosixPath(folder).parents)
        return [(len(f"{parent}/") if parent.parts else 0, parent) for parent in parents if parent in rules]

    def is_ignored(path: str, rules: dict[PurePosixPath, Any], ending: str) -> bool:
        if is_ignored_folder(dirname(path)):
            return True
        for length, parent in rules_above(dirname(path)):
            verdict = rules[parent].check_file(path[length:] + ending).include
            if verdict is not None:
                return bool(verdict)
        return False

    @cache
    def is_ignored_folder(path: str) -> bool:
        is_named = len(path) <= len(top_prefix.rstrip("/"))  # the user asked for it, whatever git says
        return not is_named and is_ignored(path, folder_rules, "/")

    return {path for path in paths if is_ignored(top_prefix + path, rules, "")}


def _rules(content: str) -> Any:
    """Return the patterns of an ignore file. Like git, skip any that is malformed."""
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in content.splitlines():
        with suppress(ValueError):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _content(file: File | Path) -> str:
    if isinstance(file, Path):
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    with file.binary() as stream:
        return stream.read().decode("utf-8-sig", "replace")
