"""The floor for a conversion: toolwire's copy, decoder and encoder, without a model's rules."""

from toolwire.dialects.codec import codec
from toolwire.dialects.sdk_objects import plain


def converter(source, target):
    decode, encode = codec(source).decode_request, codec(target).encode_request
    return lambda payload: encode(decode(plain(payload)))
