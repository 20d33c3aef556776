"""A training step of a whole model under `torch.compile`, in bf16 and with random weights.

models.py convnext|llama
"""

import sys

import torch
from steps import Step, random, run

REPEATS = 30


def training_step(model: torch.nn.Module, inputs: torch.Tensor, classes: int) -> Step:
    """It gives the logits, since gradients are summed in no fixed order."""
    compiled = torch.compile(model.to("cuda", torch.bfloat16))

    def step() -> list[torch.Tensor]:
        output = compiled(inputs)
        logits = getattr(output, "logits", output).flatten(0, -2)
        labels = torch.arange(len(logits), device="cuda") % classes
        model.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        return [logits.detach()]

    return step


def convnext() -> Step:
    import torchvision

    model = torchvision.models.convnext_tiny(stochastic_depth_prob=0.0)
    return training_step(model, random(64, 3, 224, 224), 1000)


def llama() -> Step:
    """Two layers of Llama 2's 7B model."""
    import transformers

    config = transformers.LlamaConfig(num_hidden_layers=2, use_cache=False)
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(config)
    return training_step(model, torch.randint(config.vocab_size, (4, 2048), device="cuda"), config.vocab_size)


if __name__ == "__main__":
    models = {"convnext": convnext, "llama": llama}
    if len(sys.argv) != 2 or sys.argv[1] not in models:
        sys.exit(__doc__)
    torch.manual_seed(0)
    run([models[sys.argv[1]]()], REPEATS, in_a_graph=False)
