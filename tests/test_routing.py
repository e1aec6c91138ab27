"""Routed attention against its equations, written out one number at a time."""

import math

import pytest
import torch

from vlrepro.nn.routing import RoutedAttention, span_masks

WIDTH, HEADS = 8, 2


def sees(cell, other, side, window):
    rows, columns = abs(cell // side - other // side), abs(cell % side - other % side)
    return window is None or max(rows, columns) <= window // 2


def literal(layer, grid, present, side, windows):
    """One example. `present` lists its cells that are not padding."""
    pool, size = layer.router.pool, WIDTH // HEADS
    attention = torch.cat([pool.score(grid[cell]) for cell in present]).softmax(0)
    pooled = pool.merge(sum(a * grid[cell] for a, cell in zip(attention, present, strict=True)))
    routes = list(zip(layer.router.mlp(pooled).softmax(0), [None, *windows], strict=True))  # eq. 10

    queries = layer.project.query(grid)
    keys, values = layer.project.key_value(grid).split(WIDTH, -1)
    rows = []
    for i in present:
        heads = []
        for part in (slice(head * size, (head + 1) * size) for head in range(HEADS)):
            logits = {j: queries[i, part] @ keys[j, part] / math.sqrt(size) for j in present}

            def attend(logits, part=part):
                total = sum(logit.exp() for logit in logits.values())
                return sum(logit.exp() / total * values[j, part] for j, logit in logits.items())

            if layer.mix_masks:  # eq. 9
                mask = {j: sum(w * sees(i, j, side, span) for w, span in routes) for j in present}
                heads.append(attend({j: logits[j] * mask[j] for j in present}))
            else:  # eq. 8, weighted by the router
                heads.append(
                    sum(
                        w * attend({j: logits[j] for j in present if sees(i, j, side, span)})
                        for w, span in routes
                    )
                )
        rows.append(layer.merge(torch.cat(heads)))
    return torch.stack(rows)


@pytest.mark.parametrize("mix_masks", [False, True])
@pytest.mark.parametrize(("side", "windows"), [(4, [3, 5]), (5, [1, 3, 7])])
def test_forward_and_backward_match_the_equations(mix_masks, side, windows):
    torch.manual_seed(side)
    layer = RoutedAttention(WIDTH, HEADS, span_masks(side, windows), 0.0, mix_masks).double()
    x = torch.randn(2, side**2, WIDTH, dtype=torch.double, requires_grad=True)
    mask = torch.ones(2, side**2, dtype=torch.bool)
    mask[1, -2 * side :] = False  # whole windows of padding

    fast = layer(x, x, mask)
    assert fast.isfinite().all()
    slow = torch.cat(
        [literal(layer, x[b], mask[b].nonzero()[:, 0].tolist(), side, windows) for b in range(2)]
    )
    torch.testing.assert_close(fast[mask], slow)

    leaves, direction = dict(layer.named_parameters(), x=x), torch.randn_like(slow)
    gradients = [
        dict(zip(leaves, torch.autograd.grad(out, list(leaves.values()), direction), strict=True))
        for out in (fast[mask], slow)
    ]
    torch.testing.assert_close(*gradients)
    assert gradients[0]["router.mlp.1.weight"].abs().max() > 1e-6


def test_the_papers_spans():
    spans = span_masks(8, [3, 5, 7])
    assert spans[:, 3 * 8 + 3].sum(-1).tolist() == [64, 9, 25, 49]
    assert spans[:, 0].sum(-1).tolist() == [64, 4, 9, 16]
    assert not spans[1, 7, 8]  # neighbours in memory, at opposite edges of the grid
