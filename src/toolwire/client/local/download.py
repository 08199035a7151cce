"""Fetch the default model once, and keep it in the user's cache folder."""

import os
import shutil
import sys
from pathlib import Path

from toolwire.core.errors import InputError, NetworkError, missing_extra

NAME = "granite-4.0-350m"
_REPOSITORY = f"ibm-granite/{NAME}"
_REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
_FILES = ("config.json", "chat_template.jinja", "tokenizer.json", "model.safetensors")


def weights_path() -> Path:
    """Where the default model's GGUF file is, or will be."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "toolwire", f"{NAME}-{_REVISION[:8]}-q8_0.gguf")


def weights() -> Path:
    """The default model's GGUF file, downloaded and converted if it is not in the cache yet."""
    target = weights_path()
    if target.exists():
        return target
    try:
        from filelock import FileLock

        from toolwire.client.local.granite import write_gguf
    except ImportError:
        raise missing_extra("local", "The local model") from None
    # The target appears only when it is whole, so an interrupted run leaves just this folder.
    workshop = target.with_suffix(".partial")
    _tell(f"First use: fetching {_REPOSITORY} (705 MB) from huggingface.co.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                _fetch(workshop)
                _tell(f"Converting it to {target} (378 MB).")
                write_gguf(workshop, workshop / target.name)
                (workshop / target.name).replace(target)
                shutil.rmtree(workshop, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"The local model cannot be written to {target.parent} ({error}). It needs 1.1 GB "
            "there at first. To use another folder, set XDG_CACHE_HOME."
        ) from None
    return target


def _fetch(folder: Path) -> None:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise missing_extra("local", "The local model") from None
    for name in _FILES:
        try:
            hf_hub_download(_REPOSITORY, name, revision=_REVISION, local_dir=folder)
        except Exception as error:  # The hub's errors and its HTTP client's share no base.
            if isinstance(error, OSError) and error.errno:
                raise
            raise NetworkError(
                f"Could not download {name} of {_REPOSITORY} from huggingface.co "
                f"({type(error).__name__}). Check the connection and try again, or run a model "
                "that you have with local:PATH.gguf."
            ) from error


def _tell(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
