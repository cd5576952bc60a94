import syntope
from syntope_core.embeddings.interactions import emergence


def test_structure_is_kept_emerges_or_is_destroyed():
    """Example 12. Only the permuted tokens need all the preset's steps."""
    slow = syntope.emergence(conditions="permuted", every=1500, ray="off").metrics
    quick = syntope.emergence(
        conditions=["aligned", "unfactored"], steps=700, every=700, ray="local"
    ).metrics
    start, end = (slow[key] | quick[key] for key in ("pairwise_share_start", "pairwise_share_end"))
    assert max(start["aligned"], start["unfactored"]) < 0.2 < 0.7 < start["permuted"]
    assert max(end["aligned"], end["permuted"]) < 0.1 < 0.7 < end["unfactored"]


def test_the_papers_preset_has_its_size_and_trains():
    model = emergence.Transformer(emergence.PRESETS["paper"])
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == 2.7
    run = syntope.emergence(preset="paper", steps=2, every=1, conditions="aligned")
    assert run.table("training_trace")["divergence"].n_unique() == 3
