"""Compare the schema checker with the jsonschema package on generated schemas and values.

HUTCH_ORACLE_SCALE multiplies the number of schemas, and HUTCH_ORACLE_SEED picks other ones.
"""

import json
import os
import random
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from lab.marks import slow
from lab.seeds import SCALE, SEED

BUILD = Path(os.environ.get("HUTCH_BUILD", Path(__file__).parents[2] / "build"))
COUNT = 600 * SCALE

# Small pools, so that a random value stands a fair chance against a random schema.
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
NAMES = ["a", "b", "ab", "é/~"]
NUMBERS = [0, 1, 1.0, -1, 2, 2.5, 3, -0.0, 0.25, 6, 2**53, 2**53 + 1, float(2**53)]
STRINGS = ["", "a", "ab", "b1", "12", "é😀", "aab", "a\0b"]
PATTERNS = ["^a", "b$", r"^\d+$", "^.{2}$", "a|1", "^[^a]*$", "^(?!ab)(?=.*[b)])[a-z]+", "^(?!a|b)"]
DEFINITIONS = {"plain": "plain", "a/b~ c": "a~1b~0%20c"}


class Writer(random.Random):
    def __init__(self, validator):
        super().__init__(SEED)
        self.modern = validator is Draft202012Validator
        self.definitions = "$defs" if self.modern else "definitions"
        self.patterns = PATTERNS

    def few(self, pool, least=0):
        return self.sample(pool, self.randint(least, 3))

    def value(self, depth=2):
        kind = self.randrange(7 if depth else 3)
        if kind < 3:
            return self.choice([NUMBERS, STRINGS, [None, True, False]][kind])
        if kind < 5:
            return [self.value(depth - 1) for _ in range(self.randint(0, 3))]
        return {name: self.value(depth - 1) for name in self.few(NAMES)}

    def assertions(self):
        sizes = ["Length", "Items", "Properties"]
        bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
        return [
            lambda: {"type": self.choice([self.choice(TYPES), self.few(TYPES, 1)])},
            lambda: {"const": self.value(1)},
            lambda: {"enum": [self.value(1) for _ in range(6)]},
            lambda: {self.choice(bounds): self.choice(NUMBERS)},
            lambda: {"multipleOf": self.choice([1, 2, 3])},
            lambda: {self.choice(["min", "max"]) + self.choice(sizes): self.choice([0, 1, 2.0, 3])},
            lambda: {"pattern": self.choice(self.patterns)} if self.patterns else {},
            lambda: {"required": self.few(NAMES)},
            lambda: {"uniqueItems": self.random() < 0.8},
        ]

    def applicators(self, depth, references):
        """`references` are those that cannot make a circle from here."""

        def same():
            return self.schema(depth - 1, references)

        def part():
            return self.schema(depth - 1, ["#", *self.references()])

        def some(make):
            return [make() for _ in range(self.randint(1, 3))]

        def each(names, make):
            return {name: make() for name in self.few(names, 1)}

        common = [
            lambda: {self.choice(["allOf", "anyOf", "oneOf"]): some(same)},
            lambda: {self.choice(["allOf", "anyOf", "oneOf"]): some(same)},
            lambda: {keyword: same() for keyword in self.few(["if", "then", "else"], 2)},
            lambda: {"not": same()},
            lambda: {"properties": each(NAMES, part)},
            lambda: {"properties": each(NAMES, part), "additionalProperties": part()},
            lambda: {"patternProperties": each(self.patterns, part)} if self.patterns else {},
            lambda: {self.choice(["additionalProperties", "propertyNames"]): part()},
            lambda: {self.choice(["items", "contains"]): part()},
        ]
        modern = [
            lambda: {"prefixItems": some(part)},
            lambda: {
                "contains": part(),
                self.choice(["minContains", "maxContains"]): self.randrange(3),
            },
            lambda: {"dependentRequired": each(NAMES, lambda: self.few(NAMES))},
            lambda: {"dependentSchemas": each(NAMES, same)},
            lambda: {"unevaluatedProperties": self.choice([False, part()])},
            lambda: {"unevaluatedItems": self.choice([False, part()])},
        ]
        draft7 = [
            lambda: {"items": some(part)},
            lambda: {"items": some(part), "additionalItems": part()},
            lambda: {"dependencies": each(NAMES, lambda: self.choice([self.few(NAMES), same()]))},
        ]
        return common + (modern if self.modern else draft7)

    def references(self):
        return [f"#/{self.definitions}/{name}" for name in DEFINITIONS.values()]

    def schema(self, depth, references):
        if self.random() < 0.08:
            return self.random() < 0.7
        schema = {}
        if references and self.random() < 0.15:
            schema["$ref"] = self.choice(references)
            if not self.modern:
                return schema  # draft-07 ignores what stands beside a $ref, and hutch does not
        makers = self.assertions() + (2 * self.applicators(depth, references) if depth else [])
        for make in self.choices(makers, k=self.randint(1, 1 + depth)):
            schema |= make()
        if isinstance(schema.get("items"), bool):
            schema.pop("additionalItems", None)  # jsonschema takes the length of the boolean
        return schema

    def root(self):
        # Compiling a pattern under the sanitizers takes longer than all the rest.
        self.patterns = PATTERNS if self.random() < 0.05 else []
        definitions = {name: self.schema(1, []) for name in DEFINITIONS}
        return {"allOf": [self.schema(2, self.references())], self.definitions: definitions}


def judge(cases):
    request = "".join(json.dumps(case) + "\n" for case in cases).encode()
    program = BUILD / "tests/oracle/schema_match"
    output = subprocess.run([program], input=request, stdout=subprocess.PIPE, check=True).stdout
    return zip(cases, map(json.loads, output.splitlines()), strict=True)


@pytest.mark.parametrize("validator", [Draft202012Validator, Draft7Validator])
@slow
def test_verdicts(validator):
    writer = Writer(validator)
    cases = [(writer.root(), [writer.value() for _ in range(16)]) for _ in range(COUNT)]
    fits = 0
    for (schema, values), reasons in judge(cases):
        assert isinstance(reasons, list), (schema, reasons)
        oracle = validator(schema)
        for value, reason in zip(values, reasons, strict=True):
            assert (reason is None) == oracle.is_valid(value), json.dumps([schema, value, reason])
            assert reason is None or reason.startswith(("at /", "at the top level: "))
            fits += reason is None
    assert 0.3 < fits / (16 * COUNT) < 0.8


@pytest.mark.parametrize("validator", [Draft202012Validator, Draft7Validator])
def test_malformed_schemas(validator):
    writer = Writer(validator)
    schemas = [writer.schema(1, []) for _ in range(1000)]
    keywords = {key for schema in schemas if isinstance(schema, dict) for key in schema}
    arguments = [None, True, -1, 0, 1.5, 2.0, "a", "null", [1], ["null"], [{}], {"a": 1}, {"a": {}}]
    arguments += [{"a": ["b"]}, {"a": [1]}, {"type": 1}, [{"type": 1}], {"a": {"type": 1}}]
    schemas = [{key: argument} for key in sorted(keywords) for argument in arguments]
    for (schema, _), answer in judge([(schema, []) for schema in schemas]):
        tuple_form = isinstance(schema.get("items"), list)
        meta = Draft7Validator if tuple_form else validator
        assert (answer == []) == meta(meta.META_SCHEMA).is_valid(schema), (schema, answer)


def test_multiples_are_decimal():
    """jsonschema divides in binary here, so exact fractions stand in for it."""
    rng = random.Random(SEED)
    cases = []
    for _ in range(COUNT):
        digits, exponent = rng.choice([1, 2, 5, 8, 25, 30, 123]), rng.randint(-9, 3)
        values = [
            json.loads(f"{digits * rng.randint(-999, 999) + rng.choice([0, 0, 1])}e{exponent + up}")
            for up in [-1, 0, 0, 1, 2, 30]
        ]
        cases.append(({"multipleOf": json.loads(f"{digits}e{exponent}")}, [*values, -(2**63), 600]))
    for (schema, values), reasons in judge(cases):
        for value, reason in zip(values, reasons, strict=True):
            remainder = Fraction(repr(value)) % Fraction(repr(schema["multipleOf"]))
            assert (reason is None) == (remainder == 0), (schema, value, reason)
