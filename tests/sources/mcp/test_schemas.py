"""A server's schemas are checked against their dialects, as the `jsonschema` package would."""

import pytest
from hypothesis import given, settings, strategies as st
from jsonschema import Draft202012Validator

from toolnexus.sources.mcp.schemas import flaws

from .helpers import listing

META = Draft202012Validator(Draft202012Validator.META_SCHEMA)
KEYWORDS = (
    "type required enum examples const default minimum exclusiveMaximum multipleOf minLength "
    "maxContains uniqueItems deprecated $ref title pattern items prefixItems contains not if else "
    "additionalProperties unevaluatedItems propertyNames anyOf allOf properties $defs definitions "
    "patternProperties dependentSchemas dependentRequired x-anything"
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 2.0, 2.5, "string", "null", "float"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=400)
@given(st.sampled_from(KEYWORDS.split()), VALUES)
def test_the_verdict_is_the_meta_schema_s(keyword, value):
    schema = {keyword: value}
    assert META.is_valid(schema) == (not list(flaws(schema, "2020-12")))


def tool(dialect, argument):
    declared = {"$schema": dialect} if dialect else {}
    return {"name": "a", "inputSchema": {**declared, "properties": {"x": argument}}}


@pytest.mark.parametrize(
    ("dialect", "argument", "flaw"),
    [
        (None, {"items": [{}]}, "#/properties/x/items"),
        ("http://json-schema.org/schema#", {"required": True}, "#/properties/x/required"),
        ("http://json-schema.org/draft-07/schema#", {"items": [{}]}, None),
        ("https://json-schema.org/draft-07/schema", {"exclusiveMinimum": True}, "exclusiveMinimum"),
        ("http://json-schema.org/draft-04/schema#", {"minimum": 0, "exclusiveMinimum": True}, None),
        ("https://json-schema.org/draft/2020-12/schema", {"prefixItems": [{}]}, None),
    ],
)
def test_a_flaw_is_named_and_its_tool_is_kept(load, caplog, dialect, argument, flaw):
    assert len(load(listing(tool(dialect, argument))).tools) == 1
    assert flaw in caplog.text if flaw else not caplog.text


@pytest.mark.parametrize(
    ("rejected", "reason"),
    [
        (
            tool("https://example.com/mine", {}),
            "dialect 'https://example.com/mine' is not supported",
        ),
        ({"name": "a", "inputSchema": "object"}, "is not an object"),
    ],
)
def test_a_schema_that_cannot_be_read_costs_only_its_own_tool(load, caplog, rejected, reason):
    assert [each.name for each in load(listing(rejected, "b")).tools] == ["s_b"]
    assert reason in caplog.text
