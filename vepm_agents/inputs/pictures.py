"""A small convolutional network for pictures."""

import torch
from gymnasium import spaces
from torch import nn
from torch.nn import functional

PATCH = 8  # pixels
SMALLEST_PICTURE = 32  # pixels a side; anything smaller is more likely a grid, as Minigrid's is
_CHANNELS = 16


class PatchCNN(nn.Module):
    """Pictures (B, channels, H, W) to features (B, H / 8, W / 8, 16).

    Its windows do not overlap, so dropping a patch's features drops exactly its pixels.
    """

    def __init__(self, space: spaces.Space) -> None:
        super().__init__()
        assert space.shape is not None
        self.layers = nn.Sequential(
            nn.Conv2d(space.shape[0], _CHANNELS, kernel_size=PATCH // 2, stride=PATCH // 2),
            nn.ReLU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, kernel_size=2, stride=2),
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        height, width = pictures.shape[2:]
        if height % PATCH or width % PATCH:
            pictures = functional.pad(pictures, (0, -width % PATCH, 0, -height % PATCH))
        return self.layers(pictures).permute(0, 2, 3, 1)
