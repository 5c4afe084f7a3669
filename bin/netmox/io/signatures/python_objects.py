"""Python objects in a YAML file or a pickle, as inert records. No class is imported and no function is called."""

import struct
from dataclasses import dataclass, field
from pickletools import genops
from typing import Any, TextIO

# The opcodes of a pickle that push their argument, or a constant.
LITERAL_OPCODES = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINBYTES", "BINBYTES"),
}
CONSTANT_OPCODES = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
# The opcodes that pop a fixed number of operands, and those that pop all operands above a mark.
OPERAND_COUNTS = {
    **{"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2},
    **{"STACK_GLOBAL": 2, "REDUCE": 2, "NEWOBJ": 2, "BUILD": 1},
}
MARK_OPCODES = ("TUPLE", "FROZENSET", "APPENDS", "ADDITEMS", "SETITEMS")


@dataclass
class PythonObject:
    """The result of calling the function or class `name` with `arguments`, and then restoring `state`."""

    name: str
    arguments: list[Any] = field(default_factory=list)
    state: Any = None


def parse_pickle(data: bytes) -> Any:
    """Parse a pickle of protocol 2 or later. Tuples and sets become lists. Raise ValueError for another opcode."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in genops(data):
        start = marks.pop() if opcode.name in MARK_OPCODES else len(stack) - OPERAND_COUNTS.get(opcode.name, 0)
        operands, stack[start:] = stack[start:], []
        match opcode.name:
            case name if name in LITERAL_OPCODES or name in CONSTANT_OPCODES:
                stack.append(CONSTANT_OPCODES.get(name, argument))
            case "EMPTY_LIST" | "EMPTY_SET" | "EMPTY_TUPLE" | "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "FROZENSET":
                stack.append(operands)
            case "EMPTY_DICT":
                stack.append({})
            case "APPEND" | "APPENDS" | "ADDITEMS":
                stack[-1].extend(operands)
            case "SETITEM" | "SETITEMS":
                stack[-1].update(zip(operands[::2], operands[1::2], strict=True))
            case "GLOBAL":
                stack.append(str(argument).replace(" ", "."))
            case "STACK_GLOBAL":
                stack.append(".".join(operands))
            case "REDUCE" | "NEWOBJ":
                stack.append(PythonObject(*operands))
            case "BUILD":
                stack[-1].state = operands[0]
            case "MARK":
                marks.append(len(stack))
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case name if name not in ("PROTO", "FRAME", "STOP"):
                raise ValueError(f"unsupported pickle opcode {name}")
    return stack.pop()


def format_pickle(value: Any) -> bytes:
    """Return `value` as a pickle of protocol 2. It may nest text, floats, lists, dictionaries and `PythonObject`."""
    return b"\x80\x02" + _encode_pickle_value(value) + b"."


def _encode_pickle_value(value: Any) -> bytes:
    if isinstance(value, str):
        return b"X" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, float):
        return b"G" + struct.pack(">d", value)
    if isinstance(value, list):
        return b"](" + b"".join(map(_encode_pickle_value, value)) + b"e"
    if isinstance(value, dict):
        return b"}(" + b"".join(_encode_pickle_value(part) for item in value.items() for part in item) + b"u"
    module, _, name = value.name.rpartition(".")
    call = f"c{module}\n{name}\n(".encode() + b"".join(map(_encode_pickle_value, value.arguments)) + b"t"
    # As in `copyreg`, an object with state is allocated (NEWOBJ) and restored (BUILD), and another is called (REDUCE).
    return call + (b"R" if value.state is None else b"\x81" + _encode_pickle_value(value.state) + b"b")


def parse_yaml(file: TextIO) -> Any:
    """Parse the YAML in `file`, which may have PyYAML's tags for Python objects. Raise ValueError if it is invalid."""
    import yaml

    class InertLoader(yaml.CSafeLoader):
        pass

    def construct_object(loader: Any, tag_suffix: str, node: yaml.Node) -> Any:
        kind, _, name = tag_suffix.partition(":")
        if isinstance(node, yaml.SequenceNode):
            items = loader.construct_sequence(node, deep=True)
            return items if kind == "tuple" else PythonObject(name, items)
        fields = loader.construct_mapping(node, deep=True)
        if kind == "object":
            return PythonObject(name, state=fields)
        return PythonObject(name, fields.get("args", []), fields.get("state"))

    InertLoader.add_multi_constructor("tag:yaml.org,2002:python/", construct_object)
    try:
        return InertLoader(file).get_single_data()
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def format_yaml(value: Any) -> bytes:
    """Return `value`, as `format_pickle` accepts it, in YAML with PyYAML's tags for Python objects."""
    import yaml

    class ObjectDumper(yaml.CSafeDumper):
        pass

    def represent_object(dumper: Any, record: PythonObject) -> Any:
        if record.state is None:
            return dumper.represent_sequence(f"tag:yaml.org,2002:python/object/apply:{record.name}", record.arguments)
        return dumper.represent_mapping(f"tag:yaml.org,2002:python/object:{record.name}", record.state)

    ObjectDumper.add_representer(PythonObject, represent_object)
    return yaml.dump(value, Dumper=ObjectDumper, sort_keys=False, encoding="utf-8")
