#!/usr/bin/env python3
"""Downloads SmolLM2-135M-Instruct and writes it as a GGUF file for llama.cpp. Usage: convert_model.py FOLDER OUTPUT"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]

Weights = NDArray[np.float32]


def read_tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """The file is a header's length, that JSON header and raw data. A bfloat16 is the upper half of a float32."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, not BF16")
        halves = np.frombuffer(data[slice(*entry["data_offsets"])], dtype="<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def pair_rotary_rows(weights: Weights, heads: int) -> Weights:
    """The checkpoint rotates each row of a head with the one half a head away; llama.cpp, with its neighbour."""
    rows = np.arange(len(weights)).reshape(heads, 2, -1).transpose(0, 2, 1)
    return weights.take(rows.ravel(), axis=0)


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(MODEL)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], chat_template: str) -> None:
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def convert(folder: Path, output: Path) -> None:
    config, tokenizer, chat = (json.loads((folder / name).read_bytes()) for name in FILES[:3])
    unfinished = output.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, tokenizer, chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in read_tensors(folder / FILES[3]):
        heads = rotary_heads.get(name.split(".")[-2])
        weights = pair_rotary_rows(stored, heads) if heads else stored
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        new_name = f"{names[name.removesuffix('.weight')]}.weight"
        writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(output)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, output = map(Path, sys.argv[1:])
    snapshot_download(MODEL, allow_patterns=FILES, local_dir=folder)
    convert(folder, output)


if __name__ == "__main__":
    main()
