"""A stochastic network that takes red for car and the rest for road. Its one real factor turns blue into car too."""

import numpy as np
import torch
from torch import nn


class TwoFactors(nn.Module):
    def forward(self, images):
        red, _, blue = images.unbind(dim=1)
        mean = torch.stack([red * 0 + 1, red * 2], dim=1)
        factor = torch.stack([blue * 0, blue], dim=1)
        return mean, torch.stack([factor * 0.6, factor * 0.8], dim=1), mean * 0


def street():
    """A quarter is red, and an eighth blue."""
    image = np.zeros((8, 16, 3), np.uint8)
    image[:, :4, 0], image[:, 14:, 2] = 255, 255
    return image
