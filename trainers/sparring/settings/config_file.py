"""Reads YAML as people save it, within limits."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from sparring.errors import InputError
from sparring.settings.look_alikes import complaint, misplaced

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 200_000


class _Loader(yaml.SafeLoader):
    """Keys are always text, and numbers are read as YAML 1.2 and Python read them."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [pair for pair in pairs if pair[0].endswith((":bool", ":null", ":merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


class _TypedLoader(_Loader):
    """For what a person typed or pasted, where a look-alike would spoil a key or value unseen."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._is_file, self._may_be_key = isinstance(text, bytes), False

    def scan_plain(self) -> Any:
        token: Any = super().scan_plain()
        start = token.start_mark
        text = start.buffer[start.pointer : token.end_mark.pointer]
        if (place := misplaced(text, self._may_be_key)) is not None:
            start.line += text.count("\n", 0, place)
            raise yaml.MarkedYAMLError(problem=complaint(text[place]), problem_mark=start)
        return token

    def fetch_plain(self) -> None:
        self._may_be_key = self._is_file and self.allow_simple_key and not self.flow_level
        super().fetch_plain()


_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_WHOLE = re.compile(rf"(?=.{{1,100}}$)[-+]?{_DIGITS}$")
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}\.?(?:{_DIGITS})?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?$")
_Loader.add_implicit_resolver("!whole", _WHOLE, list("-+0123456789"))
_Loader.add_implicit_resolver("!real", _REAL, list("-+.0123456789"))
_Loader.add_constructor("!whole", lambda _, node: int(node.value))
_Loader.add_constructor("!real", lambda _, node: float(node.value))


class _Dumper(yaml.SafeDumper):
    """Quotes text such as 1e3, which only our loader would take for a number."""


def _text_node(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None if misplaced(text) is None else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_implicit_resolver("!real", _REAL, list("-+.0123456789"))
_Dumper.add_representer(str, _text_node)


def to_yaml(content: dict[str, Any]) -> bytes:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()


def read_config(path: Path, *, stored: bool = False) -> dict[str, Any]:
    """A `stored` file is one that a run wrote, whose every character is meant."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than a config file may be ({MAX_BYTES >> 20} MiB).")
    content = parse_yaml(data, str(path), stored=stored)
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold settings, one on each line, as in 'steps: 100000'.")
    return content or {}


def parse_yaml(text: str | bytes, source: str, *, stored: bool = False) -> Any:
    try:
        loader = (_Loader if stored else _TypedLoader)(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_shape(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f", line {mark.line + 1}" if mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        remedy = " Use spaces, not tabs." if "'\\t'" in problem else ""
        raise InputError(f"{source}{where}: {problem}.{remedy}") from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{source} is not text that can be read ({reason}). Save it as UTF-8."
        ) from None
    except RecursionError:
        raise InputError(f"{source} is nested more than {MAX_DEPTH} deep.") from None
    except (ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{source} has a value that does not fit its tag: {error}.") from None


def _check_shape(root: yaml.Node) -> None:
    """Counts an alias each time that it is used, so that a small file cannot unfold for ever."""
    waiting, count = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise _at(node, f"settings are nested more than {MAX_DEPTH} deep")
        if isinstance(node, yaml.ScalarNode):
            continue
        count += len(node.value)
        if count > MAX_VALUES:
            raise _at(node, f"there are more than {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(item, depth + 1) for item in node.value]
            continue
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _at(key, "a key must be a plain name")
            if key.value in seen and key.value != "<<":
                raise _at(key, f"'{key.value}' is given twice")
            seen.add(key.value)
            waiting.append((value, depth + 1))


def _at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
