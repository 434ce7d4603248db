"""The method written slowly, straight from its formulas."""

import numpy as np
import torch


def loop_loss(firsts, seconds, instance_weight, temporal_unit):
    """Take each series' two views as `(time, features)` tensors, of any lengths."""
    pyramids = []
    for pair in zip(firsts, seconds, strict=True):
        levels = [torch.stack(pair)]
        while levels[-1].shape[1] > 1:
            levels.append(torch.max_pool1d(levels[-1].mT, 2).mT)
        pyramids.append(levels)

    def cross_entropy(anchor, positive, negatives):
        logits = torch.stack([anchor @ other for other in [positive, *negatives]])
        return logits.logsumexp(0) - logits[0]

    total = 0
    for own in pyramids:
        for level, z in enumerate(own):
            length = z.shape[1]
            others = [p[level] for p in pyramids if p is not own and level < len(p)]
            for view, t in np.ndindex(2, length):
                pair = z[view, t], z[1 - view, t]
                series = [o[v, t] for o in others for v in (0, 1) if t < o.shape[1]]
                times = [z[v, s] for v, s in np.ndindex(2, length) if s != t]
                term = instance_weight * cross_entropy(*pair, series)
                if level >= temporal_unit:
                    term = term + (1 - instance_weight) * cross_entropy(*pair, times)
                total = total + term / (2 * length * len(own) * len(pyramids))
    return total


def window_by_window(encoder, values, context, mask_last=False):
    """Encode each step of `(time, channels)` as the last of a window of its own."""
    padded = np.pad(values, ((context, 0), (0, 0)), constant_values=np.nan)
    windows = np.stack([padded[t : t + context + 1] for t in range(len(values))])
    if mask_last:
        windows[:, -1] = np.nan
    return encoder(torch.tensor(windows, dtype=torch.float32))[:, -1].detach().numpy()
