"""Seeded YAML in the styles that people type, made of words that the libraries are known to disagree on."""

# ruff: noqa: SIM905
import os
import random

SEED = int(os.environ.get("SLIPWAY_TEST_SEED", "1"))
WORDS = [
    *"a web x-1 y n yes No ON off true False TRUE tRUE null Null ~ = é 😀 a:b a#b http://x/y?z".split(),
    *"0 -0 +1 7 010 08 0644 0o17 0O17 0x1F 0X1f -0x1 0b101 1_000 _1 1_ 1:30 190:20:30 1.2.3 10.0.0.1".split(),
    *"1.0 1.30 1.5 -1.5 .5 .5e3 5. 1e3 1E+3 1e-7 0.00001 12e345 123e45 1_0.5 ._5 -.5 0.1234567890123456789".split(),
    *"123456789012345 9007199254740993 1234567890123456789 18446744073709551616 .inf -.Inf .nan".split(),
    *"2024-01-31 2024-1-3 2024-13-01 2023-02-29 2024-01-31T10:00:00Z 2024-01-31T10:00:00 20240131".split(),
    *("2024-01-31 10:00:00", "two words", "'010'", '"yes"', "''", "'it''s'", '"\\t\\u00e9\\x41"', '"\\n a\\n"', '"<<"'),
    *("!!str 010", "!!int '7'", "!!float 7", "!!bool true", "!!null ''", "!!binary aGk=", "!own 12", "'2024-01-31'"),
]
_BLOCKS = ["|", "|-", "|+", ">", ">-"]


def numerals(chance, count):
    """Short words of the characters that numbers are made of."""
    words = {"".join(chance.choices("0018_.eE+-xob", k=chance.randint(1, 5))) for _ in range(count)}
    return sorted(words - {"-", "---", "..."})


def flow_map(chance, depth=2, words=WORDS):
    def value(depth):
        kind = chance.random() if depth else 1
        if kind < 0.15:
            return f"[{', '.join(value(depth - 1) for _ in range(chance.randrange(3)))}]"
        return flow_map(chance, depth - 1) if kind < 0.3 else chance.choice(words).replace("?", "")

    return "{" + ", ".join(f"{key}: {value(depth)}" for key in chance.sample("abcd", chance.randrange(4))) + "}"


def block_map(chance, indent="", depth=2, anchors=None):
    """The lines of a map, with comments, tabs, blocks of text, anchors and merge keys."""
    anchors, lines = [] if anchors is None else anchors, []
    keys = chance.sample(["a", "b", "c", "<<", "d", chance.choice(WORDS[1:]).replace("<<", "e")], chance.randint(1, 4))
    for key in keys:
        kind, end = chance.random(), chance.choice(["", "", "", " ", "\t", " # note", "\t# note"])
        if key == "<<":
            sources = [*(f"*{name}" for name in anchors[-2:]), flow_map(chance, 0)]
            lines.append(f"{indent}<<: {chance.choice([sources[0], '[' + ', '.join(sources) + ']'])}")
        elif kind < 0.25 and depth:
            name = f"m{chance.randrange(10**9)}"
            lines += [f"{indent}{key}: &{name}", *block_map(chance, indent + "  ", depth - 1, anchors)]
            anchors.append(name)
        elif kind < 0.35:
            lines += [f"{indent}{key}:", *(f"{indent}- {word}{end}" for word in chance.sample(WORDS, 2))]
        elif kind < 0.45:
            text = chance.choices(["one", "a: b # c", "", "two ", "  deeper", "x\ty"], k=3)
            lines += [f"{indent}{key}: {chance.choice(_BLOCKS)}", *(f"{indent}  {each}" for each in ["first", *text])]
        else:
            values = [flow_map(chance), *chance.sample(WORDS, 3), "", *(f"*{name}" for name in anchors[-1:])]
            lines.append(f"{indent}{key}: {chance.choice(values)}{end}")
    return lines


def maps(count):
    """Texts that each hold one map in block style: every word as a value and as a key, and `count` mixtures."""
    chance = random.Random(SEED)
    words = [*WORDS, *numerals(chance, count)]
    singles = [text for word in words for text in (f"a: {word}\n", f"{word}: a\n")]
    return [*singles, *("\n".join(block_map(chance)) + "\n" for _ in range(count))]


def indented(text, spaces):
    return "".join(" " * spaces + line if line.strip() else line for line in text.splitlines(keepends=True))


def typed(value):
    """A form in which 1 equals 1.0, as in JSON, but not true."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return ("boolean", value) if isinstance(value, bool) else float(value) if isinstance(value, int) else value
