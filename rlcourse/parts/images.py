"""The layers that turn a row of pixels into features."""

import numpy as np
import torch
from torch import Tensor, nn

from rlcourse.stepping import Spaces

LARGE = 64  # pixels along a picture's shorter side


class Pixels(nn.Module):
    """Takes the picture out of observation rows: [B,W] -> floats [B,C,H,W] from 0 to 1.

    It stands where a `Scaler` would. Only here does a pixel grow from one byte to four. The space's bounds
    become 0 and 1, but if it is `active`, the brightest pixel that `fit` has seen becomes 1 instead. MiniGrid
    needs that: its space goes up to 255, and its pixels to 10.
    """

    brightest: Tensor

    def __init__(self, spaces: Spaces, active: bool = False, for_our_layers: bool = False) -> None:
        super().__init__()
        assert spaces.image is not None
        self.image, self.features, self.active, self.frozen = spaces.image, spaces.features, active, False
        self.register_buffer("brightest", torch.tensor(self.image.brightest))
        # Another's network might call `view`, which refuses interleaved pictures.
        self._interleaves = for_our_layers and min(self.image.shape[1:]) >= LARGE
        # A floor, in case the first pictures are all dark.
        self._seen = self.image.darkest + (self.image.brightest - self.image.darkest) / 32

    def forward(self, observations: Tensor) -> Tensor:
        image = self.image
        pictures = observations[:, : self.features].reshape(-1, *image.given)
        if image.channels_last:
            pictures = pictures.movedim(-1, -3)
        pictures = pictures.reshape(-1, *image.shape)
        pictures = interleaved(pictures) if self._interleaves else pictures.contiguous()  # only for speed
        floats = pictures.to(torch.float32, copy=True)
        return floats.sub_(image.darkest).div_(self.brightest - image.darkest)  # in place: these are large

    def fit(self, observations: np.ndarray) -> None:
        """Add rows [B,W] to those seen so far."""
        if self.active and not self.frozen:
            self._seen = max(self._seen, float(observations[:, : self.features].max()))
            self.brightest.fill_(self._seen)


def interleaved(pictures: Tensor) -> Tensor:
    """A speed trick: the same pictures [B,C,H,W], with each pixel's channels side by side in memory.

    Large ones convolve faster so. Stacking gets there in half the time of `memory_format=channels_last`.
    """
    return torch.stack(pictures.unbind(dim=1), dim=-1).movedim(-1, 1)


def window(side: int) -> tuple[int, int]:
    """The (size, stride) of filters for a picture with this shorter side. Large pictures shrink faster.

    From 84, that gives the DQN paper's three layers: (8, 4), (4, 2) and (3, 1).
    """
    return (8, 4) if side >= LARGE else (4, 2) if side >= 16 else (min(side, 3), 1)


class Convolutions(nn.Module):
    """A convolution and a ReLU for each number in `filters`: [B,C,H,W] -> [B,features]."""

    def __init__(self, shape: tuple[int, int, int], filters: tuple[int, ...]) -> None:
        super().__init__()
        channels, height, width = shape
        self.layers = nn.ModuleList()
        for count in filters:
            size, stride = window(min(height, width))
            self.layers.append(nn.Conv2d(channels, count, size, stride))
            channels, height, width = count, (height - size) // stride + 1, (width - size) // stride + 1
        self.features = channels * height * width

    def forward(self, images: Tensor) -> Tensor:
        for layer in self.layers:
            images = torch.relu(layer(images))
        return images.flatten(start_dim=1)
