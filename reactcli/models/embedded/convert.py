"""Converts a SmolLM model from safetensors to a single quantised GGUF file, one tensor at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy
from tqdm import tqdm

from reactcli.core.messages import Json

QuantType = gguf.GGMLQuantizationType

# Maps a Hugging Face `model_type` to llama.cpp's names for its architecture and its pre-tokenizer.
_ARCHITECTURES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
}
_ROWS_PER_CHUNK = 2048  # converting all the embeddings to 32-bit floats at once would take gigabytes


@dataclass(frozen=True)
class Tensor:
    name: str  # the tensor's name in the GGUF file
    values: Any  # bfloat16 values, memory-mapped as 16-bit integers

    @property
    def quant_type(self) -> QuantType:
        if self.values.ndim == 1:
            return QuantType.F32
        return QuantType.Q4_0 if self.name.startswith("blk.") else QuantType.Q8_0


def convert(source: Path, target: Path) -> None:
    config = _read_json(source / "config.json")
    architecture, pre_tokenizer = _ARCHITECTURES[config["model_type"]]
    name_map = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = list(_read_tensors(source, name_map))
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    try:
        _add_model_metadata(writer, config)
        _add_tokenizer_metadata(writer, source, config, pre_tokenizer)
        for tensor in tensors:
            shape = gguf.quant_shape_to_byte_shape(tensor.values.shape, tensor.quant_type)
            size = int(numpy.prod(shape))
            writer.add_tensor_info(tensor.name, shape, numpy.dtype("uint8"), size, tensor.quant_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for _ in tqdm(range(len(tensors)), "Converting", unit="tensor", disable=None):
            # Removing each tensor from the list unmaps its memory as soon as it is written.
            writer.write_tensor_data(_quantise(tensors.pop(0), config))
    finally:
        writer.close()


def _read_json(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


def _read_tensors(source: Path, name_map: gguf.TensorNameMap) -> Iterator[Tensor]:
    for shard in sorted(source.glob("*.safetensors")):
        with gguf.utility.SafetensorsLocal(shard) as stored_tensors:
            for name, stored in stored_tensors.items():
                gguf_name = name_map.get_name(name, try_suffixes=[".weight"])
                if gguf_name is None or stored.dtype != "BF16":
                    raise ValueError(f"{shard.name} has an unexpected tensor, {name} ({stored.dtype})")
                yield Tensor(gguf_name, stored.mmap_bytes().view("<u2").reshape(stored.shape))


def _quantise(tensor: Tensor, config: Json) -> Any:
    values = tensor.values
    if ".attn_q." in tensor.name:
        values = _interleave_heads(values, config["num_attention_heads"])
    elif ".attn_k." in tensor.name:
        values = _interleave_heads(values, config["num_key_value_heads"])
    parts = []
    for start in range(0, len(values), _ROWS_PER_CHUNK):
        rows = numpy.array(values[start : start + _ROWS_PER_CHUNK], "uint32")
        floats = (rows << 16).view("float32")  # a bfloat16 is the upper half of a float32
        parts.append(gguf.quantize(floats, tensor.quant_type))
    return numpy.concatenate(parts)


def _interleave_heads(values: Any, heads: int) -> Any:
    """Reorder the rows of each attention head for llama.cpp's rotary position embedding.

    llama.cpp rotates adjacent rows together, whereas these weights pair a head's first half with its second.
    """
    return values.reshape(heads, 2, -1, values.shape[-1]).swapaxes(1, 2).reshape(values.shape)


def _add_model_metadata(writer: gguf.GGUFWriter, config: Json) -> None:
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


def _add_tokenizer_metadata(writer: gguf.GGUFWriter, source: Path, config: Json, pre_tokenizer: str) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = {token_id: (text, gguf.TokenType.NORMAL) for text, token_id in vocabulary.items()}
    for added in tokenizer["added_tokens"]:
        token_type = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], token_type)
    texts, types = zip(*(tokens[token_id] for token_id in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types(types)
    writer.add_add_bos_token(False)
    # This adds the chat template as well as the special tokens and the merges.
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
