"""One package per wire format, each a codec in both directions."""
