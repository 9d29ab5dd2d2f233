"""GRPO updates a CPU minute beside TRL's, on SmolLM2-135M-Instruct: python benchmarks/grpo_speed.py

It needs the `peers` extra, downloads 270 MB, and needs an idle machine.
"""

import copy
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import torch
import trl
from datasets import Dataset

from benchmarks.common import compare, save
from rlcourse import language
from rlcourse.algorithms import grpo
from rlcourse.language import questions

TASK, CONFIG, ROUNDS = questions.task(), grpo.Config(steps=4), 3


def a_minute(rewarded_at: list[float]) -> float:
    """From the first batch's rewards to the last one's, which leaves out loading and setting up."""
    assert len(rewarded_at) == CONFIG.steps
    return 60 * (CONFIG.steps - 1) / (rewarded_at[-1] - rewarded_at[0])


def ours(base: Any, seed: int) -> float:
    times = []

    def reward(prompt: str, text: str) -> float:
        times.append(time.process_time())
        return TASK.reward(prompt, text)

    grpo.train(replace(TASK, reward=reward), CONFIG, seed=seed, watch=[], start_from=base)
    return a_minute(times[:: CONFIG.prompts * CONFIG.group_size])


def theirs(base: Any, seed: int) -> float:
    times = []

    def reward(prompts: list, completions: list, **others: Any) -> Any:
        times.append(time.process_time())
        return [
            TASK.reward(asked[0]["content"], said[0]["content"]) for asked, said in zip(prompts, completions)
        ]

    model = copy.deepcopy(base.model)
    model.train_last(CONFIG.trained_blocks)
    data = Dataset.from_dict({"prompt": [[{"role": "user", "content": each}] for each in TASK.prompts]})
    with tempfile.TemporaryDirectory() as folder:
        settings = trl.GRPOConfig(
            output_dir=folder,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,  # its default would run each forward pass twice
            per_device_train_batch_size=CONFIG.prompts * CONFIG.group_size,
            num_generations=CONFIG.group_size,
            max_completion_length=TASK.max_tokens,
            max_steps=CONFIG.steps,
            learning_rate=CONFIG.learning_rate,
            lr_scheduler_type="constant",
            beta=CONFIG.beta,
            loss_type="grpo",
            save_strategy="no",
            disable_tqdm=True,
            seed=seed,
        )
        trl.GRPOTrainer(model.network, reward, settings, data, processing_class=model.tokenizer).train()
    return a_minute(times)


def main() -> None:
    torch.set_num_threads(1)
    base = language.from_pretrained(questions.MODEL)
    rounds = [{"rlcourse": ours(base, seed), "trl": theirs(base, seed)} for seed in range(ROUNDS)]
    save("speed/grpo", {"grpo": compare("grpo", rounds)})


if __name__ == "__main__":
    main()
