"""A Hugging Face causal model behind our `LanguageModel`. It needs the `llm` extra.

`transformers`' own `generate` is not used. It applies settings that come with the model, such as top-k, and
completions would then not be drawn with the chances that the loss assumes.
"""

import copy
import functools
import inspect
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rlcourse.language.agent import LanguageAgent
from rlcourse.language.models import LanguageModel, Logits
from rlcourse.training import RunConfig
from rlcourse.training.agent import is_finite


def from_pretrained(model: Any, tokenizer: Any = None, *, chat: bool | None = None) -> LanguageAgent:
    """An agent to start from. `model` is a name on the Hub, a folder, or a model with its `tokenizer`.

    Each prompt becomes a user's turn in the tokenizer's chat template, if it has one and `chat` is not False.
    """
    if isinstance(model, str | os.PathLike):
        try:
            import transformers
        except ImportError as error:
            raise ImportError(
                "A Hugging Face model needs the llm extra. In a notebook, run: %pip install transformers"
            ) from error
        place = os.path.expanduser(model)
        loader: Any = transformers.AutoModelForCausalLM
        # Without a plain no, it would stop to ask whether a model's own code may run.
        model, report = loader.from_pretrained(
            place, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if report["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError(f"{place} is no whole causal model: it lacks {min(report['missing_keys'])}.")
        if tokenizer is None:
            tokenizer = transformers.AutoTokenizer.from_pretrained(place, trust_remote_code=False)
    elif isinstance(model, nn.Module) and tokenizer is not None:
        model = copy.deepcopy(model).float()  # a small step is rounded away in 16 bits
    else:
        raise TypeError("Pass a model's name or folder, or else both a loaded model and its tokenizer.")
    agent = LanguageAgent("pretrained", RunConfig(), None, HuggingFaceModel(model, tokenizer, chat))
    _require_causal(agent.model)
    return agent


class HuggingFaceModel(LanguageModel):
    is_large = True

    def __init__(self, network: Any, tokenizer: Any, chat: bool | None) -> None:
        super().__init__()
        self.network, self.tokenizer = network, tokenizer
        self.chat = bool(tokenizer.chat_template) if chat is None else chat
        if self.chat and not tokenizer.chat_template:
            raise ValueError("This tokenizer has no chat template: leave out chat=True.")
        if not self.encode("a"):  # what transformers makes of a folder that holds only the model
            raise ValueError("This tokenizer has no vocabulary: save it with the model, or pass tokenizer=.")
        ends = getattr(getattr(network, "generation_config", None), "eos_token_id", None)
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_tokens = [token for token in dict.fromkeys(ends) if token is not None]
        if not self.end_tokens:
            raise ValueError("This model has no end token: set its tokenizer's eos_token.")
        if self.chat:  # `written` closes a text with the first of them, so that must be what ends a turn
            turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
            reply = tokenizer.apply_chat_template(turns, tokenize=False)
            shown = self.encode(reply)[len(self.encode_prompt("a")) :]
            self.end_tokens.sort(key=lambda token: shown.index(token) if token in shown else len(shown))
        config = network.config.get_text_config()
        limits = [getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len")]
        self.context = next((limit for limit in limits if limit and limit > 0), sys.maxsize)
        arguments = inspect.signature(network.forward).parameters
        self._can_trim = "logits_to_keep" in arguments
        self._cache_name = "cache" if "cache" in arguments else "past_key_values"  # as it was once called
        self._can_share = self._cache_name in arguments  # until its cache turns out not to suit

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def encode_prompt(self, prompt: str) -> list[int]:
        if not self.chat:
            return self.tokenizer.encode(prompt, verbose=False)
        turns = [{"role": "user", "content": prompt}]
        return self.encode(
            self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        )

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)  # with any special tokens, which a reward may look for

    def blocks(self) -> Sequence[nn.Module]:
        """Every family names them differently, but they are the list that holds the most weights."""
        lists = [part for part in self.network.modules() if isinstance(part, nn.ModuleList)]
        return [*max(lists, key=lambda part: sum(each.numel() for each in part.parameters()), default=())]

    def for_writing(self) -> Logits:
        """A speed trick: keep the earlier tokens' keys and values, so that a call reads only the new one."""
        cache = None

        def logits(tokens: Tensor) -> Tensor:
            nonlocal cache
            if cache is None:
                output = self._read(tokens, 1, use_cache=True)
            else:
                output = self._run(tokens[:, -1:], 1, use_cache=True, **{self._cache_name: cache})
            cache = getattr(output, self._cache_name, None)  # a model without one reads it all again
            return output.logits

        return logits

    def for_scoring(self, places: int) -> Logits:
        run = functools.partial(self._read, places=places, use_cache=False)
        return lambda tokens: run(tokens).logits

    def save(self, path: str | os.PathLike[str]) -> None:
        """It replaces an earlier save, once the new one is whole. It refuses a folder with other files."""
        folder = Path(path).expanduser().absolute()
        if not is_finite(self):
            raise ValueError(f"This model has NaN or infinite weights, so {path} was not written.")
        if folder.is_file():
            raise FileExistsError(f"{path} is a file, and a Hugging Face model is saved as a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as partial:
            self.network.save_pretrained(partial)
            self.tokenizer.save_pretrained(partial)
            names = os.listdir(partial)
            if others := [name for name in os.listdir(folder) if name not in names and name[0] != "."]:
                raise FileExistsError(f"{path} holds other files, such as {min(others)}: name a new folder.")
            for name in names:
                Path(partial, name).replace(folder / name)

    def _read(self, tokens: Tensor, places: int, use_cache: bool) -> Any:
        """A speed trick: rows that agree before their last `places`, as a group's do, have that read once."""
        if self._can_share and tokens.shape[1] > places:
            openings, which = tokens[:, :-places].unique(dim=0, return_inverse=True)
            if len(openings) < len(tokens):
                cache: Any = getattr(self._run(openings, 1, use_cache=True), self._cache_name, None)
                self._can_share = _is_plain_attention(cache)
                if self._can_share:
                    cache.reorder_cache(which)  # a copy for each row, through which gradients flow back
                    return self._run(tokens[:, -places:], places, use_cache=True, **{self._cache_name: cache})
        return self._run(tokens, places, use_cache=use_cache)

    def _run(self, tokens: Tensor, places: int, **options: Any) -> Any:
        trim = {"logits_to_keep": places} if self._can_trim else {}
        return self.network(input_ids=tokens, **trim, **options)


def _is_plain_attention(cache: Any) -> bool:
    """Whether it holds every token's keys and values. A recurrent state may take only one token at a time."""
    from transformers.cache_utils import DynamicCache, DynamicLayer

    return type(cache) is DynamicCache and {type(layer) for layer in cache.layers} == {DynamicLayer}


@torch.no_grad()
def _require_causal(model: LanguageModel) -> None:
    """transformers also loads an encoder, such as BERT, as a causal model. That reads its own answers."""
    tokens = torch.tensor([[5, 6, 7], [5, 6, 8]], device=model.device)
    first, second = model.for_scoring(3)(tokens)[:, :2]
    if not torch.allclose(first, second, rtol=1e-3, atol=1e-3):
        raise ValueError("This model's predictions depend on later tokens, so it is not a causal model.")
