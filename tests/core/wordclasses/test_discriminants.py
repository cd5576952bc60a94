import pytest
import torch

from syntope_core.wordclasses.vectors import discriminants


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_noisy_classes_bring_out_syntax_from_under_topic_and_are_corrected(device):
    generator = torch.Generator().manual_seed(0)
    truth, topic, noise = torch.randint(3, (3, 1500), generator=generator)
    vectors = torch.randn(1500, 40, generator=generator)
    vectors[:, :3] += 8 * torch.eye(3)[truth]
    vectors[:, 3:] += 4 * torch.randn(3, 37, generator=generator)[topic]
    noisy = torch.where(torch.rand(1500, generator=generator) < 0.3, noise, truth)
    vectors, noisy, counts = (t.to(device) for t in (vectors, noisy, torch.ones(1500)))

    def purity(points):
        groups = discriminants.group(points, counts, 6, generator).cpu()
        return torch.bincount(3 * groups + truth, minlength=18).view(6, 3).amax(1).sum() / 1500

    assert purity(torch.nn.functional.normalize(vectors)) < 0.75
    assert purity(discriminants.project(vectors, noisy, counts)) > 0.97
