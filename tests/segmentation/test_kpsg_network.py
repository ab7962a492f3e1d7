"""KP-SG's layers against direct loops over their equations."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from hbim.segmentation.deep.fitting import seeded  # noqa: E402
from hbim.segmentation.forest.columns import COLOUR  # noqa: E402
from hbim.segmentation.kpsg.batches import make_batch  # noqa: E402
from hbim.segmentation.kpsg.kernel import EXTENT, RADIUS, kernel_points  # noqa: E402
from hbim.segmentation.kpsg.network import FEATURES, Head, KPConv, Network  # noqa: E402
from hbim.segmentation.kpsg.recipe import PRESETS  # noqa: E402
from hbim.segmentation.kpsg.spheres import Sphere, cover  # noqa: E402
from hbim.segmentation.kpsg.survey import CONTEXT  # noqa: E402

RECIPE, KERNEL = replace(PRESETS["default"], neighbours=12, score_every=1), kernel_points()
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no card"))]


def sphere(seed, count=120):
    rng = np.random.default_rng(seed)
    xyz, looks, context = (
        rng.uniform(-1, 1, (count, 3)) * (6, 6, 1),
        *(rng.normal(size=(count, n)) for n in (4, CONTEXT)),
    )
    return Sphere(np.arange(count), xyz.astype("f4"), looks.astype("f4"), context.astype("f4"))


def neighbours(query, points):
    distances = np.linalg.norm(points - query, axis=1)
    return [j for j in np.argsort(distances)[: RECIPE.neighbours] if distances[j] <= RADIUS]


def voxel_means(xyz, values):
    """The first coarser level, whose voxels of two grids have the sphere's centre two thirds along."""
    voxel = np.unique(np.floor((xyz + 4 / 3) / 2), axis=0, return_inverse=True)[1]
    return np.array([values[voxel == v].mean(axis=0) for v in range(voxel.max() + 1)])


def activated(values):
    """A fresh normalisation in evaluation changes nothing but by its epsilon."""
    return torch.nn.functional.leaky_relu(values / np.sqrt(1 + 1e-5), 0.1)


def test_the_kernel_points_are_evenly_spread():
    apart = np.linalg.norm(KERNEL[1:, None] - KERNEL[1:], axis=2) + 9 * np.eye(14)
    assert not KERNEL[0].any() and np.linalg.norm(KERNEL[1:], axis=1) == pytest.approx(1.5, abs=0.03)
    # Thomson's problem: fourteen charges on a unit sphere have at least this energy.
    assert np.sum(1.5 / apart[np.triu_indices(14, 1)]) == pytest.approx(69.306, abs=0.1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("is_strided", [False, True])
def test_the_convolution_and_its_gradients(is_strided, device):
    xyz, batch = sphere(0).xyz, make_batch([sphere(0)], RECIPE, KERNEL, learns=True)
    queries = xyz
    if is_strided:
        queries = batch.levels[1].pooled.times(torch.tensor(xyz)).numpy()[: len(voxel_means(xyz, xyz))]
        assert np.sort(queries, axis=0) == pytest.approx(np.sort(voxel_means(xyz, xyz), axis=0), abs=1e-5)
    with seeded(0):
        layer, features = KPConv(3, 5).eval().to(device), torch.randn(len(batch.inputs), 3).to(device).requires_grad_()
    weights, rows = layer.unary.linear.weight, []
    for query in queries:
        total = torch.zeros(5, device=device)
        for j in neighbours(query, xyz):
            for k, kernel_point in enumerate(KERNEL):
                if (influence := 1 - np.linalg.norm(xyz[j] - query - kernel_point) / EXTENT) > 0:
                    total = total + float(influence) * weights[:, 3 * k : 3 * k + 3] @ features[j]
        rows.append(total)
    expected = activated(torch.stack(rows))
    found = layer(features, batch.levels[1].strided if is_strided else batch.levels[0].around)[: len(queries)]
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(each.square().sum(), (features, weights)) for each in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_upsampling_takes_the_nearest_coarse_point():
    xyz, level = sphere(1).xyz, make_batch([sphere(1)], RECIPE, KERNEL).levels[1]
    means = voxel_means(xyz, xyz)
    expected = means[np.linalg.norm(xyz[:, None] - means, axis=2).argmin(axis=1)]
    assert level.raised.times(level.pooled.times(torch.tensor(xyz)))[: len(xyz)].numpy() == pytest.approx(
        expected, abs=1e-5
    )


def test_spatial_feature_enrichment():
    spheres = [sphere(2), sphere(3)]
    found = iter(make_batch(spheres, RECIPE, KERNEL).inputs.numpy())
    for each in spheres:
        for p, f in zip(each.xyz, each.looks):
            r = [[*p, *q, *(p - q), np.linalg.norm(p - q)] for q in each.xyz[neighbours(p, each.xyz)]]
            units = [RECIPE.radius] * 6 + [RADIUS] * 4
            assert next(found) == pytest.approx([1, *f, *np.max(r, axis=0) / units], abs=1e-5)


def test_global_feature_aggregation_stays_in_each_sphere():
    batch = make_batch([sphere(4, 50), sphere(5, 83)], RECIPE, KERNEL)
    with seeded(0):
        head, features = Head(has_gfa=True).eval(), torch.randn(len(batch.inputs), FEATURES)
    shared = torch.cat([head.fuse.linear.weight, head.overall.weight], dim=1)
    expected = [shared @ torch.cat([f, own.mean(dim=0)]) for own in (features[:50], features[50:133]) for f in own]
    torch.testing.assert_close(head(features, batch.members)[:133], activated(torch.stack(expected)))


def settled_network(recipe):
    """Normalised to some spheres, so that every layer has a say."""
    with seeded(0):
        network = Network(recipe, COLOUR, 5)
    for norm in (each for each in network.modules() if isinstance(each, torch.nn.BatchNorm1d)):
        norm.momentum = 1.0
    network(make_batch([sphere(seed, 300) for seed in range(4)], recipe, KERNEL))
    return network.eval()


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(1, 400))
def test_a_spheres_result_depends_neither_on_point_order_nor_on_its_batch(seed, count):
    network, own = settled_network(RECIPE), sphere(seed, count)
    alone = network(make_batch([own], RECIPE, KERNEL))
    order = np.random.default_rng(seed).permutation(count)
    shuffled = Sphere(own.rows[order], own.xyz[order], own.looks[order], own.context[order])
    among = network(make_batch([sphere(1000, 77), shuffled, sphere(1001)], RECIPE, KERNEL))
    torch.testing.assert_close(among[77 : 77 + count], alone[order], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("sfe", "gfa"), [(False, False), (True, False), (False, True)])
def test_each_switch_takes_out_its_part(sfe, gfa):
    recipe = replace(RECIPE, sfe=sfe, gfa=gfa)
    network, near, far = settled_network(recipe), sphere(6), sphere(7)
    # One sphere of two parts, too far apart for any convolution to join.
    parts = [np.concatenate([getattr(near, name), getattr(far, name)]) for name in ("rows", "xyz", "looks", "context")]
    parts[1][120:, 0] += 200
    both, alone = make_batch([Sphere(*parts)], recipe, KERNEL), make_batch([near], recipe, KERNEL)
    assert both.inputs.shape[1] == (15 if sfe else 5)
    assert torch.allclose(network(both)[:120], network(alone), atol=1e-4) != gfa


def test_a_batch_follows_the_network_to_its_device(monkeypatch):
    # PyTorch's meta device computes nothing, but refuses tensors from another, as a card does.
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda device="": False)
    network = Network(RECIPE, COLOUR, 5).to("meta")
    network(make_batch([sphere(0), sphere(1)], RECIPE, KERNEL, learns=True)).sum().backward()
    assert all(weight.grad.is_meta for weight in network.parameters())


@given(st.integers(0, 999), st.integers(1, 3000))
def test_the_cover_has_every_point_well_inside_a_sphere(seed, count):
    rng = np.random.default_rng(seed)
    # Dense clumps drag a cell's mean away from its other points.
    xyz = np.vstack(
        [rng.uniform(-30, 30, (40, 3)), rng.normal(0, 0.3, (count, 3)) + rng.integers(-1, 2, (count, 3)) * 20]
    )
    centres = cover(xyz.astype("f4"), 20.0)[0]
    assert np.linalg.norm(xyz[:, None] - centres, axis=2).min(axis=1).max() < 0.88 * 20
