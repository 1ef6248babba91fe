"""Dreamer's parts, against worked values and slow, obvious versions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from playmill.agents.dreamer import distributions as d
from playmill.agents.dreamer.layers import Affine, Latent, in_parts, one_hot
from playmill.agents.dreamer.model import Model
from playmill.agents.dreamer.senses import Convolution, _patches
from playmill.agents.dreamer.spaces import Spaces
from playmill.learners.dreamer.behaviour import cloning_loss, lambda_returns, replay_value_loss
from playmill.learners.dreamer.feeder import Feeder
from playmill.learners.dreamer.replay import step_dtype
from playmill.learners.dreamer.settings import DreamerSettings, presets_for
from playmill.learners.dreamer.update import Updater, clip_adaptively, first_state
from playmill.learners.dreamer.world_model import _SquaredError, barlow_twins

SMALL = {"recurrent": 16, "blocks": 2, "latents": 3, "classes": 4, "hidden": 16, "depth": 4, "bins": 41}
BOTH = Spaces({"camera": (16, 32, 3)}, {"features": (5,)}, 2, False)
KINDS = [BOTH, Spaces({"camera": (16, 16, 1)}, {}, 3, True), Spaces({}, {"a": (2, 2), "b": (1,)}, 2, True)]
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def updater(spaces=BOTH, objective="decoder", device=CPU, **own):
    """With no layer at zero, so that every gradient is alive; and a random batch."""
    sizes = {"batch": 6, "length": 5, "dream_from": 3, "horizon": 4, "precision": "float32", "free_nats": 0}
    settings = DreamerSettings.parse(sizes | own | {"network": SMALL | {"objective": objective}})
    model, random = Model(spaces, settings.network), torch.Generator().manual_seed(1)
    weights = model.initial_weights(0) + np.random.default_rng(0).normal(0, 0.02, model.size).astype("f")
    batch = Feeder(step_dtype(spaces), settings, {}, CPU, 0).blank()
    for each in batch.values():
        if each.dtype == torch.bool:
            each.copy_(torch.rand(each.shape, generator=random) < 0.3)
        else:
            each.normal_(generator=random) if each.is_floating_point() else each.random_(generator=random)
    batch = {name: each.to(device) for name, each in batch.items()}
    return Updater(spaces, settings, device, 0, first_state(model, weights), True), batch


@given(st.floats(-1e6, 1e6, width=32))
def test_the_best_two_hot_distribution_has_the_target_as_its_mean(value):
    logits = torch.zeros(1, 255, requires_grad=True)
    (slope,) = torch.autograd.grad(d.two_hot_loss(logits, torch.tensor([[value]])).sum(), logits)
    wanted = (1 / 255 - slope).clamp(min=0)
    assert (wanted > 1e-6).sum() <= 2
    assert d.two_hot_mean(wanted.log()).item() == pytest.approx(value, rel=1e-3, abs=1e-3)


def test_worked_values():
    assert d.symlog(torch.tensor([-(np.e - 1), 0, np.e**2 - 1])).tolist() == pytest.approx([-1, 0, 2])
    assert d.mixed_odds(torch.tensor([[100.0, 0]]))[0].tolist() == pytest.approx([0.995, 0.005])
    odds = torch.tensor([[[0.5, 0.5], [0.9, 0.1]]]), torch.tensor([[[0.25, 0.75], [0.9, 0.1]]])
    assert d.divergence(*odds).item() == pytest.approx(np.log(4 / 3) / 2)
    rewards, carry, values = torch.tensor([[1.0, 2, 3], [0.5, 0.5, 0], [10, 20, 30]]).unsqueeze(2)
    # The last is 3; then 2 + ½(¾·20 + ¼·3); then 1 + ½(¾·10 + ¼·9.875).
    returns = lambda_returns(rewards, carry, values, torch.full((3, 1), 0.25))
    assert returns.flatten().tolist() == [5.984375, 9.875, 3]


def test_samples_and_densities_agree_with_pytorchs():
    noise = torch.rand(40_000, 2)
    normal = d.Normal(torch.tensor([[0.5, -1, 0, -3]]).expand(len(noise), -1))
    truth, actions = torch.distributions.Normal(normal.means, normal.spreads), normal.sample(noise)
    assert torch.allclose(actions.mean(0), normal.means[0], atol=0.02)
    assert torch.allclose(actions.std(0), normal.spreads[0], atol=0.02)
    assert (truth.log_prob(actions).sum(1) - normal.log_odds(actions)).std() < 1e-5
    assert torch.allclose(normal.entropy(), truth.entropy().sum(1))
    choice = d.Choice(torch.tensor([[0.0, 1, 2]]).expand(len(noise), -1))
    assert torch.allclose(choice.sample(noise).mean(0), choice.odds[0], atol=0.01)
    assert torch.allclose(choice.entropy(), torch.distributions.Categorical(choice.odds).entropy())


def test_an_illegal_action_is_never_drawn():
    choice = d.Choice(torch.zeros(2, 4))
    choice.only(torch.tensor([False, True, True, False]))
    assert choice.sample(torch.tensor([[0], [1 - 2**-24]])).argmax(1).tolist() == [1, 2]


def test_barlow_twins_equals_the_whole_correlation_matrix():
    first, second = torch.randn(2, 12, 30)
    c = torch.corrcoef(torch.cat([first, second], 1).T)[:30, 30:]
    slow = (c.diag() - 1).square().sum() + 5e-4 * (c - c.diag().diag()).square().sum()
    assert barlow_twins(first, second).item() == pytest.approx(slow.item(), rel=1e-5)


def test_clipping_shortens_only_what_is_too_long():
    gradients = torch.tensor([3.0, 4]), torch.tensor([0.1]), torch.tensor([1.0]), torch.zeros(2)
    clip_adaptively(gradients, (torch.tensor([6.0, 8]), torch.ones(1), torch.zeros(1), torch.ones(2)), 0.3)
    assert torch.cat(gradients).tolist() == pytest.approx([1.8, 2.4, 0.1, 3e-4, 0, 0])


@pytest.mark.parametrize(("patch", "images"), [(2, 1), (4, 1), (4, 9)])
def test_a_convolution_on_patches_equals_the_strided_one(patch, images):
    pixels, layer = torch.rand(images, 16, 24, 3), Convolution(3 * patch**2, 5, 2, 0)
    whole = layer.weight.data.normal_().view(5, 2, 2, patch, patch, 3).permute(0, 5, 1, 3, 2, 4)
    slow = functional.conv2d(
        pixels.permute(0, 3, 1, 2), whole.reshape(5, 3, 2 * patch, -1), None, patch, patch // 2
    )
    assert torch.allclose(layer(_patches(pixels, patch)), slow.permute(0, 2, 3, 1), atol=1e-4)


def test_few_images_and_many_are_convolved_alike():
    pixels, layer = torch.rand(9, 8, 12, 3), Convolution(3, 5, 4, 1, 2)
    layer.weight.data.normal_()
    assert torch.allclose(layer(pixels[:2]), layer(pixels)[:2], atol=1e-5)
    assert torch.allclose(in_parts(layer, pixels, 2), layer(pixels), atol=1e-5)


@pytest.mark.parametrize("blocks", [None, 3])
def test_a_layer_for_a_sequence_has_the_plain_gradient(blocks):
    layer, start = Affine(4, 4, blocks=blocks), torch.randn(*[blocks] * bool(blocks), 2, 4)
    layer.weight.data.normal_()

    def gradient(step):
        total = step(step(step(start).tanh()).tanh()).square().sum()
        return torch.cat([each.flatten() for each in torch.autograd.grad(total, [*layer.parameters()])])

    assert torch.allclose(gradient(layer.for_sequence(3, 2)), gradient(layer), atol=1e-5)


def test_the_other_hand_written_gradients():
    layer, places = Affine(6, 3), torch.tensor([[0, 4], [2, 4], [1, 3]])
    layer.weight.data.normal_()
    sparse, dense = (
        torch.autograd.grad(layer(inputs).square().sum(), layer.weight)[0]
        for inputs in (places, one_hot(places, layer.weight))
    )
    assert torch.allclose(sparse, dense)
    guess, truth = torch.randn(3, 4, requires_grad=True), torch.randn(3, 4)
    ours, theirs = _SquaredError.apply(guess, truth), functional.mse_loss(guess, truth, reduction="sum")
    assert torch.allclose(ours, theirs)
    assert torch.allclose(torch.autograd.grad(3 * ours, guess)[0], torch.autograd.grad(3 * theirs, guess)[0])


def test_the_actor_has_the_states_that_the_learner_trains_on():
    dynamics = updater()[0].model.dynamics
    first = torch.tensor([[1, 1], [0, 0], [0, 1], [0, 0]], dtype=torch.bool)
    actions, embedding, noise = (
        torch.randn(4, 2, 2),
        torch.randn(4, 2, len(dynamics.sight.weight)),
        torch.rand(4, 2, 3),
    )
    followed = dynamics.follow(first, actions.flatten(0, 1), embedding.flatten(0, 1), noise)[0]
    for row in range(2):
        for time in range(4):
            if first[time, row]:
                latent = Latent(torch.zeros(1, 16), dynamics.first_places[None])
            latent = dynamics.see(latent, *(each[time, row, None] for each in (actions, embedding, noise)))
            assert torch.allclose(latent.recurrent[0], followed.recurrent[2 * time + row], atol=1e-5)
            assert latent.codes[0].tolist() == followed.codes[2 * time + row].nonzero().flatten().tolist()


@pytest.mark.parametrize(("flags", "target"), [("", 46), ("last", 51), ("last terminal", 1)])
def test_replayed_returns_stop_at_a_termination_and_bootstrap_after_a_truncation(flags, target):
    """Steps 0, 1 and 2 are dreamt to be worth 100 each; reaching 1 pays 1, and reaching 2 pays 30."""
    batch = {name: torch.zeros(3, 1, dtype=torch.bool) for name in ("first", "last", "terminal")}
    for flag in flags.split():
        batch[flag][1] = batch["first"][2] = True
    batch["reward"] = torch.tensor([[0.0], [1], [30]])
    logits = torch.zeros(2, 255, requires_grad=True)
    model = type("Stub", (), {"critic": staticmethod(lambda _: logits)})
    settings, states = DreamerSettings(discount=0.5, trace=0.5), Latent(torch.zeros(3, 1), torch.zeros(3, 1))
    loss = replay_value_loss(
        model, lambda _: torch.zeros(2, 255), states, batch, torch.full((3, 1), 100.0), settings
    )
    wanted = 2 / 255 - 2 * torch.autograd.grad(loss, logits)[0]
    wanted[0, 127] -= 1  # the slow critic's zero
    assert d.two_hot_mean(wanted[:1].clamp(min=0).log()).item() == pytest.approx(target, rel=1e-3)
    assert bool(wanted[1].std() < 1e-9) == bool(flags)  # nothing is learnt of a last step


def test_cloning_aims_at_the_next_action_of_demonstrations_only():
    outputs = torch.zeros(4, 2, requires_grad=True)
    model = type("Stub", (), {"policy": d.Normal, "actor": staticmethod(lambda _: outputs)})
    batch = {
        "action": torch.tensor([[-1.0, -1], [1, 1], [-1, -1]]).unsqueeze(2),
        "demo": torch.tensor([[True, False]] * 3),
        "first": torch.tensor([[True, True], [False, False], [True, False]]),
    }
    loss = cloning_loss(model, Latent(torch.zeros(6, 1), torch.zeros(6, 1)), batch)
    assert torch.autograd.grad(-loss, outputs)[0][:, 0].sign().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("spaces", KINDS)
@pytest.mark.parametrize("parts", [2, 4])
def test_accumulating_equals_the_large_batch(spaces, parts):
    (whole, batch), (pieces, _) = updater(spaces), updater(spaces, accumulate=parts)
    (first, report, returns), (second, other, same) = (each.gradient(batch, 0) for each in (whole, pieces))
    assert first.norm() > 1
    assert (first - second).norm() < 1e-4 * first.norm()
    assert torch.allclose(returns.sort()[0], same.sort()[0], atol=1e-5)
    assert all(torch.allclose(report[name], other[name], rtol=1e-4, atol=1e-6) for name in report)


@pytest.mark.parametrize("spaces", KINDS)
@pytest.mark.parametrize("objective", ["decoder", "barlow"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_updates_fit_a_batch(spaces, objective, precision):
    learner, batch = updater(spaces, objective, precision=precision, learning_rate=0.1)
    first, *_, last = (learner.update(batch, 0) for _ in range(15))
    assert all(last[name] < 0.99 * first[name] for name in ("loss/reward", f"loss/{objective}"))


def test_a_restored_learner_goes_on_exactly():
    learner, batch = updater()
    learner.update(batch, 0)
    other = Updater(BOTH, learner._settings, CPU, 0, learner.state(), True)
    for each in learner, other:
        each.update(batch, 0.5)
    assert all(np.array_equal(each, other.state()[name]) for name, each in learner.state().items())


def test_a_failed_compilation_falls_back_to_eager(monkeypatch, caplog):
    def broken(*_):
        raise RuntimeError("no compiler")

    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **options: real(function, backend=broken))
    (plain, batch), (compiled, _) = updater(), updater(compile=True)
    compiled.warm_up(batch)
    assert "without torch.compile" in caplog.text
    assert torch.equal(plain.gradient(batch, 0)[0], compiled.gradient(batch, 0)[0])


def test_the_presets_have_their_sizes_and_few_weights_go_to_a_few_numbers():
    spaces = Spaces({"camera": (64, 64, 3)}, {"features": (31,)}, 2, False)
    for name, sizes in {"lean": (4, 32, 256, 24, 32, 16, 4), "full": (16, 48, 1024, 32, 32, 32, 64)}.items():
        own = DreamerSettings.parse(presets_for(1)[name]["dreamer"])
        n, model = own.network, Model(spaces, own.network)
        assert (own.batch, own.length, n.recurrent, n.latents, n.classes, n.depth, own.train_ratio) == sizes
        assert sum(each.numel() for each in model.encoder.vectors.parameters()) < model.size / 100


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("own", [{}, {"precision": "bfloat16"}, {"compile": True}])
def test_updates_fit_a_batch_on_a_gpu(own, caplog):
    learner, batch = updater(device=torch.device("cuda"), learning_rate=0.1, **own)
    learner.warm_up(batch)
    first, *_, last = (learner.update(batch, 0) for _ in range(15))
    assert last["loss/reward"] < 0.99 * first["loss/reward"]
    assert not caplog.text
