"""A text encoder, perturbed in embedding space. The results are vectors, not sentences.

uv run --extra torch python examples/text.py
"""

import torch
from transformers import AutoModel, AutoTokenizer

import pinprick

NAME = "distilbert/distilbert-base-uncased"
network, tokenizer = AutoModel.from_pretrained(NAME).eval(), AutoTokenizer.from_pretrained(NAME)
sentences = ["The scan shows no sign of a fracture.", "Please cancel my order.", "It may rain."]
torch.set_grad_enabled(False)
embeddings = [
    network.get_input_embeddings()(torch.tensor(tokenizer(s).input_ids)) for s in sentences
]


def encode(batch):
    return network(inputs_embeds=torch.from_numpy(batch)).last_hidden_state


for attack in ("noise", "penetrative"):
    run = pinprick.run(
        encode, embeddings, task="signal", attack=attack, norm="l2", eps=0.2, budget=40
    )
    print(f"{attack}: the encoding changes by {1 - run.summary['mean_score']:.1%}")
