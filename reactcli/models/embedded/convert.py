"""Turns a SmolLM model's safetensors into one quantised GGUF file, a tensor at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy
from tqdm import tqdm

from reactcli.core.messages import Json

Kind = gguf.GGMLQuantizationType

# llama.cpp's names for the architecture and for the way that text is split, by `model_type`.
_FAMILIES = {"smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"), "llama": (gguf.MODEL_ARCH.LLAMA, "smollm")}
_ROWS_AT_ONCE = 2048  # keeps the embeddings from taking gigabytes as 32-bit floats


@dataclass(frozen=True)
class Tensor:
    name: str  # in GGUF
    values: Any  # bfloat16, mapped from the file as 16-bit integers

    @property
    def kind(self) -> Kind:
        if self.values.ndim == 1:
            return Kind.F32
        return Kind.Q4_0 if self.name.startswith("blk.") else Kind.Q8_0


def convert(source: Path, target: Path) -> None:
    config = _read_json(source / "config.json")
    architecture, splitter = _FAMILIES[config["model_type"]]
    tensors = list(_tensors(source, gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])))
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    try:
        _describe_model(writer, config)
        _describe_tokenizer(writer, source, config, splitter)
        for tensor in tensors:
            shape = gguf.quant_shape_to_byte_shape(tensor.values.shape, tensor.kind)
            size = int(numpy.prod(shape))
            writer.add_tensor_info(tensor.name, shape, numpy.dtype("uint8"), size, tensor.kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for _ in tqdm(range(len(tensors)), "Converting", unit="tensor", disable=None):
            writer.write_tensor_data(_quantised(tensors.pop(0), config))  # popped, to unmap it
    finally:
        writer.close()


def _read_json(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


def _tensors(source: Path, names: gguf.TensorNameMap) -> Iterator[Tensor]:
    for shard in sorted(source.glob("*.safetensors")):
        with gguf.utility.SafetensorsLocal(shard) as found:
            for name, stored in found.items():
                known_as = names.get_name(name, try_suffixes=[".weight"])
                if known_as is None or stored.dtype != "BF16":
                    raise ValueError(f"{shard.name} has an unexpected tensor, {name} ({stored.dtype})")
                yield Tensor(known_as, stored.mmap_bytes().view("<u2").reshape(stored.shape))


def _quantised(tensor: Tensor, config: Json) -> Any:
    values = tensor.values
    if ".attn_q." in tensor.name:
        values = _interleaved(values, config["num_attention_heads"])
    elif ".attn_k." in tensor.name:
        values = _interleaved(values, config["num_key_value_heads"])
    parts = []
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = numpy.array(values[start : start + _ROWS_AT_ONCE], "uint32")
        floats = (rows << 16).view("float32")  # a bfloat16 is the upper half of a float32
        parts.append(gguf.quantize(floats, tensor.kind))
    return numpy.concatenate(parts)


def _interleaved(values: Any, heads: int) -> Any:
    """llama.cpp rotates neighbouring rows of a head together, where these weights pair its two halves."""
    return values.reshape(heads, 2, -1, values.shape[-1]).swapaxes(1, 2).reshape(values.shape)


def _describe_model(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: Json, splitter: str) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)  # and the chat template
