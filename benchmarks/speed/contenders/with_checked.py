"""The floor for new schemas: `unfitted`, with types checked and schemas held to the rules.

No message, name, choice or setting is fitted, no note is placed, and there is no way back.
"""

from scenario import MODELS

from toolwire.core.requests import OutputFormat
from toolwire.core.tools import Declaration
from toolwire.dialects.codec import codec
from toolwire.dialects.parsing import decode_request
from toolwire.profiles.models import target_profile
from toolwire.profiles.schema_rules import schema_rules
from toolwire.schema.lowering import lower
from toolwire.schema.ordinary import is_ordinary


def converter(source, target):
    encode, profile = codec(target).encode_request, target_profile(target, MODELS[target])
    usual = schema_rules(profile.schema)
    strict = schema_rules(profile.strict_schema or profile.schema)

    def convert(payload):
        request = decode_request(payload, source)
        for one in [*request.tools, request.output]:
            if isinstance(one, (Declaration, OutputFormat)) and one.schema:
                rules = strict if one.strict else usual
                if not is_ordinary(one.schema, rules):
                    lower(one.schema, rules)
        return encode(request)

    return convert
