# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf>=0.19,<1", "huggingface-hub", "ml-dtypes", "numpy", "safetensors"]
# ///
"""Fetch a SmolLM2 model from Hugging Face, and write it as an 8-bit GGUF file for llama.cpp.

Usage: uv run --script scripts/fetch_model.py OWNER/NAME FILE.gguf

llama.cpp's own converter knows every architecture, and needs PyTorch. One family needs only NumPy.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

Json = dict[str, Any]
SMOLLM_SPLITTERS = ["Digits", "ByteLevel"]
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def describe(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: Json, folder: Path) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)  # And the chat template.


def add_weights(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with safe_open(path, framework="numpy") as file:
        for key in file.offset_keys():
            name = names.get_name(key, try_suffixes=[".weight"])
            weights = file.get_tensor(key).astype(np.float32)
            if heads := rotated.get(key.split(".")[-2]):
                # Rotary embeddings pair a head's two halves there, and its neighbouring rows here.
                halves = weights.reshape(heads, 2, -1, weights.shape[1])
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                writer.add_tensor(name, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)


def convert(repository: str, folder: Path) -> Path:
    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name, local_dir=folder))

    config = json.loads(fetch("config.json").read_bytes())
    tokenizer = json.loads(fetch("tokenizer.json").read_bytes())
    splitters = [s["type"] for s in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
    if config.get("model_type") != "llama" or splitters != SMOLLM_SPLITTERS:
        sys.exit(f"{repository} is not a SmolLM2 model. For any other, give MODEL a .gguf file.")
    fetch("tokenizer_config.json")
    writer = gguf.GGUFWriter(output := folder / "model.gguf", "llama")
    describe(writer, config)
    add_vocabulary(writer, tokenizer, folder)
    add_weights(writer, config, fetch("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.output.parent) as folder:
        # Moved into place when whole, since a file that is there is never fetched again.
        convert(arguments.repository, Path(folder)).replace(arguments.output)


if __name__ == "__main__":
    main()
