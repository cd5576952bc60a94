"""Tiny models with random weights, of any architecture, saved as a user would have them."""

import random
import string

import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = [f"w{number}" for number in range(60)]
_VOCABULARY = ["<s>", "<pad>", "</s>", "<unk>", "the", "A", "short", "text", *WORDS]

# Architectures name one size in many ways. Each config takes those that it has a field for.
_SIZES = {
    len(_VOCABULARY): "vocab_size decoder_vocab_size",
    16: "hidden_size d_model n_embd dim emb_dim embedding_size word_embed_proj_dim",
    24: "intermediate_size d_ff ffn_dim hidden_dim encoder_ffn_dim decoder_ffn_dim d_inner",
    8: "head_dim d_kv",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers "
    "num_attention_heads n_head n_heads num_heads num_key_value_heads "
    "encoder_attention_heads decoder_attention_heads eos_token_id",
    1: "pad_token_id",
    0: "bos_token_id",
}


def sentences(count, seed=0):
    """Sentences of 16 of the WORDS. With so few, a job need not search for word classes."""
    rng = random.Random(seed)
    groups = {"A": WORDS[:4], "B": WORDS[4:10], "C": WORDS[10:16]}
    patterns = rng.choices(["ABC", "ABCAB", "BCABCAB", "CABCABCB"], k=count)
    return [[rng.choice(groups[name]) for name in pattern] for pattern in patterns]


def text(count):
    return "".join(" ".join(sentence) + "\n" for sentence in sentences(count))


def sizes(config_class):
    fields = config_class.__dataclass_fields__
    return {name: n for n, names in _SIZES.items() for name in names.split() if name in fields}


def tokenizer(adds_start=True):
    """One token for each word, after a start token. It sets no limit on a text's length."""
    backend = Tokenizer(models.WordLevel({w: i for i, w in enumerate(_VOCABULARY)}, "<unk>"))
    backend.add_tokens(_VOCABULARY[4:])  # for Qwen, whose tokenizer class replaces the model
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "<s> $A" if adds_start else "$A"
    backend.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 0)])
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special)


def save(architecture, folder, **settings):
    """Write a model of one of transformers' classes to a folder, and return the network."""
    network_class = getattr(transformers, architecture)
    config_class = network_class.config_class
    for name, part in config_class.sub_configs.items():
        if name in settings and hasattr(part, "__dataclass_fields__"):
            settings[name] = sizes(part) | settings[name]
    torch.manual_seed(0)
    network = network_class(config_class(**sizes(config_class) | settings)).eval()
    # Fresh weights are so small that attention hardly matters, and fresh biases and norms do
    # nothing. That would hide a wrong mask or a missed norm.
    for weight in network.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    network.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return network


def save_sentence_encoder(folder, longest=6, **settings):
    """A tiny BERT that reads few tokens, then the first token's state, a projection and a norm."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    save("BertModel", f"{folder}-bert")
    steps = [
        modules.Transformer(f"{folder}-bert", max_seq_length=longest),
        modules.Pooling(16, "cls"),
        modules.Dense(16, 5),
        modules.Normalize(),
    ]
    pipeline = SentenceTransformer(modules=steps, device="cpu", **settings)
    pipeline.save(str(folder), create_model_card=False)
    return pipeline


def save_clip_with_images(folder, pictures):
    """A tiny CLIP, and four images. Returns it, its processor, cells, images and their table."""
    torch.manual_seed(0)
    symbols = [c + end for c in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {t: i for i, t in enumerate([*symbols, "<|startoftext|>", "<|endoftext|>"])}
    tower = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    text = tower | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    config = transformers.CLIPConfig(
        text_config=text, vision_config=tower | {"image_size": 32, "patch_size": 16}
    )
    network = transformers.CLIPModel(config).eval()
    processor = transformers.CLIPProcessor(
        transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
        transformers.CLIPTokenizer(vocabulary, []),
    )
    for part in (network, processor):
        part.save_pretrained(folder)
    pictures.mkdir()
    cells = [(colour, size) for colour in ("red", "blue") for size in ("small", "big")]
    images = [Image.new("RGB", (40, 40), "white") for _ in cells]
    for image, (colour, size) in zip(images, cells, strict=True):
        image.paste(colour, (0, 0, 40, 10 if size == "small" else 30))
        image.save(pictures / f"{colour}-{size}.png")
    table = pictures / "cells.csv"
    table.write_text(
        "colour,size,image\n" + "".join(f"{c},{s},{c}-{s}.png\n" for c, s in cells),
    )
    return network, processor, cells, images, table
