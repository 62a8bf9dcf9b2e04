"""What runs where, on cards that are only described."""

import os
import warnings
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError
from keenwatch.models import cards as cards_module
from keenwatch.models.cards import Card, Hardware, probe_here
from keenwatch.models.sizes import ModelSize
from keenwatch.models.vllm_engine import memory_arguments, only_visible
from keenwatch.serving.reservations import reserved_gpus
from keenwatch.stages.fitting import fit, seats_within

NINE, FOUR, TWO = (f"Qwen/Qwen3.5-{size}B" for size in (9, 4, 2))
VIDEO, RATER = "Qwen/Qwen2.5-VL-7B-Instruct", "meta-llama/Llama-3.1-8B-Instruct"
SIZES = {
    NINE: ModelSize(0.46e9, 6.92e9, 2.03e9),
    FOUR: ModelSize(0.33e9, 3.57e9, 0.64e9),
    TWO: ModelSize(0.33e9, 1.37e9, 0.51e9),
    VIDEO: ModelSize(0.68e9, 6.53e9, 1.09e9),
    RATER: ModelSize(0, 6.98e9, 1.05e9),
    load_settings().resolved_profile().models.scoring: ModelSize(0.1e9, 0.31e9, 0.1e9),
}
SERVED = {"Encoder": 1, "Reasoner": 1, "Localizer": 1, "Describer": 1}
VLLM = {"models": {"engine": "vllm"}}
both_hosts = pytest.mark.parametrize("copies", [None, SERVED], ids=["analyze", "serve"])


def cards(*gigabytes, has_bfloat16=True):
    """As on an L4, the smallest card of 24 GB, a little of each is taken."""
    return tuple(
        Card(index, f"{size} GB card", int(size * 0.985e9), int(size * 0.985e9 - 0.3e9), has_bfloat16)
        for index, size in enumerate(gigabytes)
    )


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr("keenwatch.stages.fitting.found_here", lambda name: True)
    monkeypatch.setattr("keenwatch.models.hub.snapshot_download", None)


def fitted(found, copies=None, problem="", **options):
    return fit(load_settings(**options), copies, lambda: Hardware(found, problem), SIZES.__getitem__)


def indices(seats):
    return {key: [card.index for card in seat.cards] for key, seat in seats.items()}


def assert_no_card_is_overbooked(seats):
    seats = [seat for (name, _), seat in seats.items() if name in SIZES]
    for card in {card for seat in seats for card in seat.cards}:
        own = [seat for seat in seats if card in seat.cards]
        assert sum(seat.share * card.total_bytes for seat in own) <= card.free_bytes - 0.49e9


@both_hosts
@pytest.mark.parametrize(
    ("gigabytes", "model"), [([8], TWO), ([16], FOUR), ([24], NINE), ([24, 24], NINE), ([80], NINE), ([80] * 4, NINE)]
)
def test_a_card_gets_the_largest_model_that_fits_it(caplog, copies, gigabytes, model):
    profile, seats = fitted(cards(*gigabytes), copies)
    assert (profile.name, profile.models.scoring) == ("gpu", model)
    assert_no_card_is_overbooked(seats)
    assert f"with {model} on GPU 0" in caplog.text and ("GB of GPU memory" in caplog.text) == (model != NINE)


def test_a_card_with_no_bfloat16_needs_twice_the_room():
    assert fitted(cards(16, has_bfloat16=False)).profile.models.scoring == TWO


def test_with_two_cards_the_encoder_has_one_to_itself():
    assert indices(fitted(cards(24, 24), SERVED).seats) == {(NINE, "language"): [0], (NINE, "vision"): [1]}


@both_hosts
def test_the_urf_profile_runs_on_its_authors_two_cards_and_is_refused_on_one(copies):
    seats = fitted(cards(24, 24), copies, profile="paper-urf").seats
    assert seats[VIDEO, "language"].cards != seats[RATER, "language"].cards
    assert_no_card_is_overbooked(seats)
    with pytest.raises(InputError, match=r"needs 1\d\.\d GB of GPU memory, and \d\.\d GB is left"):
        fitted(cards(24), copies, profile="paper-urf")


def test_two_models_in_vllm_share_one_card():
    seats = fitted(cards(80), SERVED, profile="paper-urf", tuning=VLLM).seats
    assert 0.7 < sum(memory_arguments(seats[name, "language"])["gpu_memory_utilization"] for name in (VIDEO, RATER)) < 1
    assert_no_card_is_overbooked(seats)


def test_vllm_is_given_what_a_card_has_left():
    small, large = (fitted(cards(size), SERVED, tuning=VLLM).seats[NINE, "language"] for size in (24, 80))
    assert memory_arguments(small) == {
        "gpu_memory_utilization": pytest.approx(0.86, abs=0.02),
        "max_num_seqs": pytest.approx(20, abs=4),
        "max_model_len": -1,
    }
    assert memory_arguments(large)["max_num_seqs"] == 256


def test_fp8_lets_the_largest_model_into_a_smaller_card():
    assert [fitted(cards(20), precision=p, tuning=VLLM).profile.models.scoring for p in ("auto", "fp8")] == [FOUR, NINE]


def test_tensor_parallelism_takes_whole_cards():
    tuning = {"models": {"engine": "vllm", "tensor_parallel": 2}}
    profile, seats = fitted(cards(*[80] * 4), SERVED, tuning=tuning)
    assert indices(seats) == {(NINE, "language"): [0, 1], (NINE, "vision"): [2]}
    assert reserved_gpus(profile, load_settings().replicas, 4)["Reasoner"] == 2
    with pytest.raises(InputError, match="the Encoder needs part of another"):
        reserved_gpus(profile, load_settings().replicas, 2)
    with pytest.raises(InputError, match="number of usable GPUs is 1"):
        fitted(cards(80), profile="gpu", tuning=tuning)


def test_every_replica_is_counted():
    assert fitted(cards(24), SERVED | {"Reasoner": 2}).profile.models.scoring == FOUR


def test_what_ray_reserves_on_one_card_holds_the_largest_model():
    profile, hardware = load_settings(profile="gpu", tuning=VLLM).resolved_profile(), Hardware(cards(24))
    gpus, seats = reserved_gpus(profile, load_settings().replicas, 1), {}
    for stage in ("Encoder", "Reasoner"):
        seats |= seats_within(profile, stage, gpus[stage], hardware, SIZES.__getitem__)
    assert sum(gpus.values()) == 1 and sum(seat.share for seat in seats.values()) < 1


def test_vllm_sees_only_its_own_cards(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-abc,6")
    with only_visible(cards(24, 24, 24)[1:]):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-abc,6"
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,GPU-abc,6"


@pytest.mark.parametrize(
    ("gigabytes", "options", "reason"),
    [
        ([], {}, "no GPU was found"),
        ([], {"problem": "the driver is too old"}, "the driver is too old"),
        ([4], {}, "the gpu profile cannot be used: the language part of Qwen/Qwen3.5-2B needs"),
        ([80], {"profile": "cpu"}, "the cpu profile runs there"),
        ([80], {"device": "cpu"}, "`device` is cpu"),
        ([80], {"reviewer": {"url": "http://127.0.0.1:1", "model": "m"}}, "the cpu profile runs there"),
    ],
)
def test_the_cpu_is_chosen_with_its_reason(caplog, gigabytes, options, reason):
    profile, seats = fitted(cards(*gigabytes), **options)
    assert (profile.name, seats) == ("cpu", {}) and f"on the CPU, because {reason}" in caplog.text
    assert not any(reserved_gpus(profile, load_settings().replicas, len(gigabytes)).values())


def test_cuda_that_was_asked_for_is_used_or_refused():
    assert all(seat.cards for seat in fitted(cards(4), device="cuda").seats.values())
    with pytest.raises(InputError, match="`device` is cuda, but the driver is too old"):
        fitted((), problem="the driver is too old", profile="gpu", device="cuda")
    profile = load_settings(profile="gpu", device="cuda").resolved_profile()
    with pytest.raises(InputError, match="has reserved a GPU, but the driver is too old"):
        seats_within(profile, "Reasoner", 0.8, Hardware(problem="the driver is too old"))
    with pytest.raises(InputError, match="Ray has found no GPU"):
        reserved_gpus(profile, load_settings().replicas, 0)


def test_a_model_that_was_named_is_never_swapped():
    with pytest.raises(InputError, match="smaller `--model`"):
        fitted(cards(16), profile="gpu", model=NINE)


def test_a_driver_that_is_too_old_is_named(monkeypatch):
    old = "CUDA initialization: The NVIDIA driver on your system is too old (found version 11040). Please update it."
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(warnings.warn(old, stacklevel=1)))
    assert probe_here() == Hardware(problem=old.removesuffix(". Please update it."))


def test_a_card_that_torch_has_no_kernels_for_is_left_out(monkeypatch):
    def ones(*size, device):
        if next(turns) == 0:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
        return torch.zeros(size)

    turns = iter(range(2))
    cuda = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 2,
        device=nullcontext,
        get_device_name=["GTX 1080", "RTX 4090"].__getitem__,
        mem_get_info=lambda: (20, 24),
        is_bf16_supported=lambda **_: True,
    )
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(torch, "ones", ones)
    found = probe_here()
    assert found.cards == (Card(1, "RTX 4090", 24, 20),) and "GTX 1080: CUDA error: no kernel image" in found.problem


def test_the_probe_runs_in_a_process_of_its_own(monkeypatch):
    monkeypatch.setattr(cards_module, "_DRIVER_FILES", [__file__])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert cards_module.probe().cards == ()
