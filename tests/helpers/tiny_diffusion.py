"""Random networks in the layout, and with the tensor names, of a Stable Diffusion ONNX export."""

import json
import string

import numpy as np
import onnx

MERGES = ["r e", "re d</w>", "c a", "ca t</w>"]
LETTERS = [*"!,'", *string.ascii_lowercase, *string.digits]
VOCABULARY = [
    *LETTERS,
    *(f"{letter}</w>" for letter in LETTERS),
    *(merge.replace(" ", "") for merge in MERGES),
    *("<|startoftext|>", "<|endoftext|>"),
]
SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "num_train_timesteps": 1000}

_TEXT_ENCODER = """
(int32[batch, sequence] input_ids) => (float[batch, sequence, 8] last_hidden_state, float[batch, 8] pooler_output) {
    words = Gather(table, input_ids)
    last_hidden_state = Mul(words, places)
    pooler_output = ReduceMean<axes = [1], keepdims = 0>(last_hidden_state)
}"""
_UNET = """
(float[batch, 4, height, width] sample, TIME timestep, float[batch, sequence, 8] encoder_hidden_states)
=> (float[batch, 4, height, width] out_sample) {
    meaning = Einsum<equation = "bsw,swcyx->bcyx">(encoder_hidden_states, reader)
    time = Cast<to = 1>(timestep)
    phase = Sin(time)
    shapes = Conv<pads = [1, 1, 1, 1]>(sample, kernel)
    total = Sum(shapes, meaning, phase)
    bent = Tanh(total)
    out_sample = Mean(bent, sample)
}"""
_DECODER = """
(float[batch, 4, height, width] latent_sample) => (float[batch, 3, rows, columns] sample) {
    sample = ConvTranspose<strides = [8, 8]>(latent_sample, kernel)
}"""


def export(folder, *, second):
    """As version 1 is exported, or with all that differs in exports of version 2."""
    random = np.random.default_rng(1)

    def network(name, text, **weights):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 14]> {name} {text}')
        for key, (spread, *shape) in weights.items():
            values = random.normal(0, spread, shape).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, key))
        (folder / name).mkdir(parents=True)
        onnx.save(model, folder / name / "model.onnx", save_as_external_data=name == "unet", location="weights.pb")

    def write(name, content):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    network("text_encoder", _TEXT_ENCODER, table=(1, len(VOCABULARY), 8), places=(1, 77, 8))
    unet = _UNET.replace("TIME", "float" if second else "int64[steps]")
    network("unet", unet, reader=(0.02, 77, 8, 4, 1, 1), kernel=(0.1, 4, 4, 3, 3))
    network("vae_decoder", _DECODER, kernel=(0.1 if second else 0.01, 4, 3, 8, 8))
    write("tokenizer/vocab.json", {word: index for index, word in enumerate(VOCABULARY)})
    write("tokenizer/merges.txt", "\n".join(["#version: 0.2", *MERGES]))
    write("tokenizer/special_tokens_map.json", {"pad_token": {"content": "!"} if second else "<|endoftext|>"})
    later = {"prediction_type": "v_prediction", "timestep_spacing": "trailing"} if second else {"steps_offset": 1}
    write("scheduler/scheduler_config.json", {"_class_name": "PNDMScheduler", **SCHEDULE, **later})
    if second:
        write("vae_decoder/config.json", {"scaling_factor": 0.25})
    return folder
