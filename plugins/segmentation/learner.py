"""Loading and training a network. On a CPU it runs through OpenVINO, and never imports torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mastiframe import TrainingJob
from mastiframe.sdk import Network

from .segmenter import GRAPH, WEIGHTS, NetworkSegmenter

_DEVICE_BATCH_SIZE = 16


class NetworkLearner(NetworkSegmenter):
    def load(self, directory: Path) -> None:
        if self.device == "cpu":
            graph = Network(directory / GRAPH)
            self._compute_logits = lambda images, scale: (
                graph(self.prepare_input(image, scale))[0] for image in images
            )
            return
        from .training import weights

        device = weights.choose_device("segmenter.device", self.device)
        network = weights.load_weights(self.build_network(is_fresh=False), directory / WEIGHTS)
        self.use_network(weights.move_network(network, device).eval(), device, _DEVICE_BATCH_SIZE)

    def fit(self, job: TrainingJob) -> Sequence[Mapping[str, float]]:
        from .training.loop import fit_network

        return fit_network(self, job)
