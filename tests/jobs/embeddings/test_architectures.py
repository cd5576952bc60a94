"""Every architecture gives transformers' own states and logits, or is refused with the reason."""

import json
import shutil
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from pytest import approx
from safetensors.torch import load_file, save_file
from torch.nn.modules.module import register_module_forward_hook

import syntope
from syntope_core.models import extraction, loading
from syntope_core.models.request import Batch, ModelRequest, Readout
from tests import tiny_models
from tests.jobs.embeddings.test_decompose import matrix

# Texts of 9 to 11 tokens, which share enough of their prefixes to be run as a tree.
PREFIX = "w0 w1 w2 w3 w4 w5"
FACTORS = {"a": ["w6", "w7", "w8 w9"], "b": ["w10", "w11 w12"]}
TEXTS = [f"{PREFIX} {a} {b}" for a, b in product(*FACTORS.values())]
OUTPUTS = ["w20", "w21", "w22"]
CAPPED = "logits are not inner products with its last layer"


@dataclass
class Case:
    architecture: str
    family: str
    settings: dict = field(default_factory=dict)
    no_softmax: str = ""  # why `independence` is refused, if it is


def causal(architecture, no_softmax="", **settings):
    return Case(architecture, "causal", settings, no_softmax)


def encoder(architecture, **settings):
    return Case(architecture, "encoder", settings)


def seq2seq(architecture, no_softmax="", **settings):
    return Case(architecture, "encoder-decoder", settings, no_softmax)


LOCAL = {"attention_types": [[["global", "local"], 1]]}
ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
QWEN3_5 = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
T5GEMMA = {"encoder": {}, "decoder": {}}
UNCAPPED = {"final_logit_softcapping": None}
VISION = {"image_size": 16, "patch_size": 8}
TINY_VISION = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2} | VISION

READ = {
    "gpt2": causal("GPT2LMHeadModel"),
    "openai-gpt": causal("OpenAIGPTLMHeadModel"),
    "gpt_neox": causal("GPTNeoXForCausalLM"),
    "gptj": causal("GPTJForCausalLM", rotary_dim=4),
    "gpt_bigcode": causal("GPTBigCodeForCausalLM"),
    "llama": causal("LlamaForCausalLM"),
    "qwen3": causal("Qwen3ForCausalLM"),
    "phi": causal("PhiForCausalLM"),
    "cohere": causal("CohereForCausalLM"),  # it scales its logits
    "opt": causal("OPTForCausalLM"),
    "xglm": causal("XGLMForCausalLM"),
    "mixtral": causal("MixtralForCausalLM", num_local_experts=3),
    # Windows that the longest text outgrows, or that only the tree of all the texts does.
    "gpt_neo": causal("GPTNeoForCausalLM", window_size=12, **LOCAL),
    "mistral": causal("MistralForCausalLM", sliding_window=10),
    "starcoder2": causal("Starcoder2ForCausalLM", sliding_window=10),
    "gemma2": causal("Gemma2ForCausalLM", CAPPED, sliding_window=10),
    "gemma3_text": causal("Gemma3ForCausalLM", sliding_window=10),
    # Positions are rescaled for a whole batch once its longest text is over 10 tokens.
    "phi3": causal("Phi3ForCausalLM", original_max_position_embeddings=10, rope_parameters=ROPE),
    # ALiBi
    "bloom": causal("BloomForCausalLM"),
    "mpt": causal("MptForCausalLM"),
    "falcon": causal("FalconForCausalLM", alibi=True),
    # Recurrent, wholly or in part
    "mamba": causal("MambaForCausalLM"),
    "rwkv": causal("RwkvForCausalLM"),
    "lfm2": causal("Lfm2ForCausalLM", layer_types=["conv", "full_attention"]),
    # Language models that also take images
    "gemma3": causal(
        "Gemma3ForConditionalGeneration",
        text_config={"sliding_window": 10},
        vision_config=VISION,
        mm_tokens_per_image=4,
    ),
    "qwen3_5": causal(
        "Qwen3_5ForConditionalGeneration",
        text_config=QWEN3_5,
        vision_config={"depth": 1, "out_hidden_size": 16},
    ),
    "llava": causal(
        "LlavaForConditionalGeneration",
        text_config=tiny_models.sizes(transformers.LlamaConfig),
        vision_config=TINY_VISION,
    ),
    "bert as a decoder": causal("BertLMHeadModel", CAPPED, is_decoder=True),
    # In transformers' mapping of causal models, but not causal, or saved with no head
    "bert": encoder("BertForMaskedLM"),
    "bert with a causal model's name": encoder("BertLMHeadModel"),
    "roberta": encoder("RobertaForMaskedLM"),
    "electra": encoder("ElectraModel"),
    "xlnet": encoder("XLNetLMHeadModel", d_head=8),
    "gpt2 with no head": encoder("GPT2Model"),
    "llama with no head": encoder("LlamaModel"),
    # Encoders
    "distilbert": encoder("DistilBertModel"),
    "albert": encoder("AlbertModel"),
    "deberta-v2": encoder("DebertaV2Model"),
    "mpnet": encoder("MPNetModel"),
    "modernbert": encoder("ModernBertModel", local_attention=4, cls_token_id=0, sep_token_id=2),
    "longformer": encoder("LongformerModel", attention_window=4),
    "t5's encoder": encoder("T5EncoderModel"),
    # Padding leaks into the states of these two.
    "convbert": encoder("ConvBertModel"),
    "fnet": encoder("FNetModel"),
    # Encoder-decoders
    "t5": seq2seq("T5ForConditionalGeneration", decoder_start_token_id=1),
    "bart": seq2seq("BartForConditionalGeneration"),
    "pegasus": seq2seq("PegasusForConditionalGeneration", decoder_start_token_id=1),
    "mbart-50": seq2seq("MBartForConditionalGeneration", decoder_start_token_id=2),
    "mbart": seq2seq("MBartForConditionalGeneration", "which token its decoder starts with"),
    "t5gemma": seq2seq("T5GemmaForConditionalGeneration", CAPPED, **T5GEMMA),
    "t5gemma with no cap": seq2seq(
        "T5GemmaForConditionalGeneration", encoder=UNCAPPED, decoder=UNCAPPED
    ),
}

# XLNet's blocks take their states in another layout. In the others, layer 1 is the last block's.
RUN_TO_THE_END = {"XLNetLMHeadModel", "MambaForCausalLM", "RwkvForCausalLM"}
WITH_NO_HEAD = {"GPT2Model", "LlamaModel"}

REFUSED = {
    "siglip": ("SiglipModel", {"text_config": {}, "vision_config": VISION}, "only CLIP is read"),
    "vit": ("ViTModel", VISION, "this model cannot be read"),
    "whisper": ("WhisperModel", {}, "cannot be loaded"),
    "funnel": (
        "FunnelBaseModel",
        {"block_sizes": [1, 1], "d_head": 8},
        "no vector for each token",
    ),
}


@pytest.fixture(autouse=True)
def grids(write):
    write("inputs.json", json.dumps({"template": PREFIX + " {a} {b}", "factors": FACTORS}))
    write("outputs.json", json.dumps({"factors": {"word": OUTPUTS}}))
    with torch.no_grad():
        yield


def ids_of(text):
    return torch.tensor([TOKENIZER.encode(text)])


TOKENIZER = tiny_models.tokenizer()


def own_states(network, text):
    """Each layer's states (T, d), from transformers' own call on one text."""
    stack = network.get_encoder() if network.config.is_encoder_decoder else network
    every = stack(input_ids=ids_of(text), output_hidden_states=True).hidden_states
    return [state[0].numpy() for state in every]


def own_logits(network, text):
    start = {}
    if network.config.is_encoder_decoder:
        token = getattr(network.config, "decoder_start_token_id", TOKENIZER.bos_token_id)
        opening = dict.fromkeys([token, TOKENIZER.bos_token_id])  # every label begins with <s>
        start["decoder_input_ids"] = torch.tensor([[*opening]])
    logits = network(input_ids=ids_of(text), use_cache=False, **start).logits
    return logits[0, -1, TOKENIZER.convert_tokens_to_ids(OUTPUTS)].numpy()


def assert_own_means(run, network, layers=slice(None)):
    table = run.table("vectors")
    texts = table["text"].unique(maintain_order=True)
    is_causal = run.metrics["family"] == "causal" or type(network).__name__ in WITH_NO_HEAD
    first = int(is_causal)  # its start token is not pooled
    means = [
        [state[first:].mean(0) for state in own_states(network, text)[layers]] for text in texts
    ]
    expected = np.array(means).swapaxes(0, 1)
    error = np.linalg.norm(matrix(table).reshape(expected.shape) - expected, axis=-1)
    assert (error / np.linalg.norm(expected, axis=-1)).max() < 1e-4


def assert_stops_at_the_first_layer(network, can_stop):
    model = loading.load(ModelRequest("tiny", None, "float32", False), "cpu")
    states_of = model.stopping_at(1)
    batch = model.pad(model.tokenise(TEXTS), [5])
    part, whole = [], []
    with register_module_forward_hook(lambda module, *_: part.append(module)):
        found = states_of(batch)[0].numpy()
    with register_module_forward_hook(lambda module, *_: whole.append(module)):
        model.states(batch, [1], softmax=False)
    assert found == approx(own_states(network, TEXTS[5])[1], abs=1e-4)
    assert (len(part) < 0.7 * len(whole)) == can_stop


def independence(**options):
    return syntope.independence(
        inputs="inputs.json", outputs="outputs.json", model="tiny", a="a", b="word", **options
    )


def dependence_on_a(logits):
    """The root mean square of the part of the logits (a × b, word) that ties the word to a."""
    logits = np.reshape(logits, (3, 2, 3))
    logits = logits - logits.mean(0, keepdims=True)
    return np.sqrt(np.mean((logits - logits.mean(2, keepdims=True)) ** 2))


@pytest.mark.parametrize("case", READ.values(), ids=list(READ))
def test_an_architecture_gives_its_own_states_and_logits(case):
    network = tiny_models.save(case.architecture, "tiny", **case.settings)
    run = syntope.embed("inputs.json", model="tiny", layers="all", pooling="mean")
    assert run.metrics["family"] == case.family
    assert_own_means(run, network)
    assert_stops_at_the_first_layer(network, can_stop=case.architecture not in RUN_TO_THE_END)

    if case.no_softmax:
        with pytest.raises(syntope.InputError, match=case.no_softmax):
            independence()
    elif case.family != "encoder":
        expected = dependence_on_a([own_logits(network, text) for text in TEXTS])
        assert independence().metrics["rms_logit"] == approx(expected, rel=2e-3)


@pytest.mark.parametrize(("architecture", "settings", "reason"), REFUSED.values(), ids=REFUSED)
def test_an_architecture_is_refused_with_the_reason(command, architecture, settings, reason):
    tiny_models.save(architecture, "tiny", **settings)
    assert reason in command("embed", "inputs.json", "--model", "tiny").refusal


def test_shared_prefixes_are_checked_again_when_a_tree_outgrows_a_local_mask():
    network = tiny_models.save("GPTNeoForCausalLM", "tiny", window_size=64, **LOCAL)
    model = loading.load(ModelRequest("tiny", None, "float32", False), "cpu")
    words, tokens_run = tiny_models.WORDS, []
    embeddings = model.network.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, ids: tokens_run.append(ids[0].numel()))
    for side in (4, 10):
        texts = [f"{PREFIX} {a} {b}" for a, b in product(words[:side], words[-side:])]
        found = extraction.embed_texts(model, Batch("text", texts), Readout((2,), "last", False))
        expected = [own_states(network, text)[2][-1] for text in texts]
        assert found[0] == approx(np.array(expected), abs=1e-4)
        if side == 4:  # this tree is within the window, so the shortcut is taken
            assert sum(tokens_run) < 0.5 * 9 * len(texts)


def test_layers_of_unlike_widths_are_read_apart_and_through_one_lens(command):
    shape = {"word_embed_proj_dim": 8, "do_layer_norm_before": False}  # as OPT-350m has it
    network = tiny_models.save("OPTForCausalLM", "tiny", **shape)
    for layers, which in [([0, 1], slice(2)), ([2], slice(2, 3))]:
        run = syntope.embed("inputs.json", model="tiny", layers=layers, pooling="mean")
        assert_own_means(run, network, which)
    mixed = command(
        "embed", "inputs.json", "--model", "tiny", "--layers", "all", "--pooling", "mean"
    )
    assert "layer 0 has 16 dimensions and layer 2 has 8" in mixed.refusal

    head = network.lm_head.weight[TOKENIZER.convert_tokens_to_ids(OUTPUTS)].numpy()
    projection = network.model.decoder.project_out.weight.numpy()
    lens = [head @ projection @ own_states(network, text)[1][-1] for text in TEXTS]
    last = [own_logits(network, text) for text in TEXTS]
    found = independence(layers=[1, 2]).table("statements")["rms_logit"].to_list()
    assert found == approx([dependence_on_a(lens), dependence_on_a(last)], rel=1e-3)


def test_a_text_may_have_the_positions_that_roberta_has_and_no_more():
    network = tiny_models.save("RobertaModel", "tiny", max_position_embeddings=12)
    fitting, longer = (" ".join(tiny_models.WORDS[:n]) for n in (9, 10))
    assert_own_means(
        syntope.embed({"factors": {"text": [fitting, "w1"]}}, model="tiny"), network, slice(2, 3)
    )
    with pytest.raises(syntope.InputError, match="over the model's 10 tokens"):
        syntope.embed({"factors": {"text": [longer, "w1"]}}, model="tiny")


def drop_weights(part):
    weights = load_file("tiny/model.safetensors")
    kept = {name: weight.clone() for name, weight in weights.items() if part not in name}
    assert len(kept) < len(weights)
    save_file(kept, "tiny/model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("kind", ["BertModel", "GPT2LMHeadModel", "sentence-transformers"])
def test_a_checkpoint_that_lacks_a_layers_weights_is_refused(command, kind):
    if kind == "sentence-transformers":
        tiny_models.save_sentence_encoder("tiny")
    else:
        tiny_models.save(kind, "tiny")
    drop_weights(".1.")
    assert "would be random" in command("embed", "inputs.json", "--model", "tiny").refusal


def test_a_missing_head_stops_only_what_needs_it():
    network = tiny_models.save("LlamaForCausalLM", "tiny")
    drop_weights("lm_head")
    assert_own_means(
        syntope.embed("inputs.json", model="tiny", layers="all", pooling="mean"), network
    )
    with pytest.raises(syntope.InputError, match=r"such as lm_head\.weight"):
        independence()


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_file_is_refused(command, file):
    tiny_models.save("BertModel", "tiny")
    path = Path("tiny", file)
    path.write_bytes(path.read_bytes()[:100])
    assert "cannot be loaded" in command("embed", "inputs.json", "--model", "tiny").refusal


def test_a_model_without_its_tokenizer_is_refused(command):
    tiny_models.save("BertModel", "tiny")
    for path in Path("tiny").glob("tokenizer*"):
        path.unlink()
    assert "no vocabulary" in command("embed", "inputs.json", "--model", "tiny").refusal


@pytest.mark.parametrize("architecture", ["T5EncoderModel", "Qwen3Model", "RobertaForMaskedLM"])
def test_sentence_transformers_of_other_architectures_give_their_own_encode(architecture):
    from sentence_transformers import SentenceTransformer

    tiny_models.save(architecture, "plain")
    pipeline = SentenceTransformer("plain", device="cpu")
    pipeline.save("tiny", create_model_card=False)
    run = syntope.embed("inputs.json", model="tiny")
    assert (run.metrics["family"], run.warnings) == ("sentence-transformers", [])
    assert matrix(run.table("vectors")) == approx(pipeline.encode(TEXTS), abs=1e-5)


def test_the_faults_of_a_copied_folder_are_named(command):
    def refusal():
        return command("embed", "inputs.json", "--model", "tiny").refusal

    tiny_models.save_sentence_encoder("tiny")
    Path("tiny/model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "model.safetensors is only a Git LFS pointer" in refusal()
    shutil.rmtree("tiny/1_Pooling")
    assert "the folder 1_Pooling, which modules.json names, is missing" in refusal()
    shutil.copy("tiny-bert/model.safetensors", "tiny")
    Path("tiny/modules.json").unlink()
    Path("tiny/modules.json").symlink_to("nowhere")
    assert "modules.json is a link to a file that does not exist" in refusal()


def test_a_token_beyond_the_models_vocabulary_is_blamed_on_the_tokenizer(command):
    tiny_models.save("BertModel", "tiny", vocab_size=12)
    refusal = command("embed", "inputs.json", "--model", "tiny").refusal
    assert "larger than the model's vocabulary of 12" in refusal
