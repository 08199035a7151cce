"""Turn the default model's checkpoint into a GGUF file with 8-bit weights, without torch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from toolwire.core.json import JSON, loads

Tensor = NDArray[Any]
_Q8 = gguf.GGMLQuantizationType.Q8_0


def write_gguf(checkpoint: Path, target: Path) -> None:
    config = loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, arch="granite")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_settings(writer, config)
    _add_tokenizer(writer, loads((checkpoint / "tokenizer.json").read_bytes()))
    writer.add_chat_template((checkpoint / "chat_template.jinja").read_text(encoding="utf-8"))
    for name, tensor in _renamed(_read_safetensors(checkpoint / "model.safetensors"), config):
        if tensor.ndim == 1:
            writer.add_tensor(f"{name}.weight", _widened(tensor))
        else:
            # In slices, as the embeddings would take gigabytes at once.
            slices = [gguf.quantize(_widened(rows), _Q8) for rows in np.array_split(tensor, 16)]
            writer.add_tensor(f"{name}.weight", np.vstack(slices), raw_dtype=_Q8)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_settings(writer: gguf.GGUFWriter, config: JSON) -> None:
    setters: JSON = {
        "attention_multiplier": writer.add_attention_scale,
        "bos_token_id": writer.add_bos_token_id,
        "embedding_multiplier": writer.add_embedding_scale,
        "eos_token_id": writer.add_eos_token_id,
        "hidden_size": writer.add_embedding_length,
        "logits_scaling": writer.add_logit_scale,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "pad_token_id": writer.add_pad_token_id,
        "residual_multiplier": writer.add_residual_scale,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "shared_intermediate_size": writer.add_feed_forward_length,
    }
    for key, add in setters.items():
        add(config[key])


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: JSON) -> None:
    kind = gguf.TokenType
    tokens = {id: (text, kind.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        # llama.cpp never prints a control token, and must print <tool_call> to see a call.
        hidden = added["special"] or added["content"].startswith("<|")
        tokens[added["id"]] = (added["content"], kind.CONTROL if hidden else kind.USER_DEFINED)
    texts, kinds = zip(*(tokens[id] for id in range(len(tokens))), strict=True)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([f"{left} {right}" for left, right in tokenizer["model"]["merges"]])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_add_bos_token(False)


def _read_safetensors(path: Path) -> dict[str, Tensor]:
    """Each tensor's bfloat16 bits. The safetensors package cannot give these to numpy."""
    with path.open("rb") as file:
        header = loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.asarray(np.memmap(file, np.uint8, "r", offset=file.tell()))
    return {
        name.removeprefix("model.").removesuffix(".weight"): (
            data[slice(*entry["data_offsets"])].view("<u2").reshape(entry["shape"])
        )
        for name, entry in header.items()
        if name != "__metadata__"
    }


def _renamed(tensors: dict[str, Tensor], config: JSON) -> Iterator[tuple[str, Tensor]]:
    """The tensors under llama.cpp's names, and in its layout."""
    head_size = config["hidden_size"] // config["num_attention_heads"]

    def paired(weight: Tensor) -> Tensor:
        # Rotary embeddings turn a head's two halves in the checkpoint, and neighbours in llama.cpp.
        order = np.arange(len(weight)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
        return weight[order.ravel()]

    yield "token_embd", tensors["embed_tokens"]
    yield "output_norm", tensors["norm"]
    for index in range(config["num_hidden_layers"]):
        layer, block = f"layers.{index}", f"blk.{index}"
        gate, up = np.vsplit(tensors[f"{layer}.shared_mlp.input_linear"], 2)
        yield f"{block}.attn_norm", tensors[f"{layer}.input_layernorm"]
        yield f"{block}.attn_q", paired(tensors[f"{layer}.self_attn.q_proj"])
        yield f"{block}.attn_k", paired(tensors[f"{layer}.self_attn.k_proj"])
        yield f"{block}.attn_v", tensors[f"{layer}.self_attn.v_proj"]
        yield f"{block}.attn_output", tensors[f"{layer}.self_attn.o_proj"]
        yield f"{block}.ffn_norm", tensors[f"{layer}.post_attention_layernorm"]
        yield f"{block}.ffn_gate", gate
        yield f"{block}.ffn_up", up
        yield f"{block}.ffn_down", tensors[f"{layer}.shared_mlp.output_linear"]


def _widened(bits: Tensor) -> Tensor:
    """A bfloat16 is the upper half of a float32."""
    widened: Tensor = np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)
    return widened
