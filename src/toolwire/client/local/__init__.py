"""A small model that needs no key: `local`, or `local:PATH.gguf` for any other."""

from toolwire.client.local.download import weights, weights_path
from toolwire.client.local.server import serve

__all__ = ["serve", "weights", "weights_path"]
