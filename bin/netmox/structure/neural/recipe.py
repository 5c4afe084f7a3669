"""The published constants and architecture switches of the five neural methods."""

from dataclasses import dataclass

from netmox.settings.neural import NeuralSettings


@dataclass(frozen=True)
class Recipe:
    """A method's published constants, and the parts of the shared model that it uses. The defaults are NRI's."""

    name: str
    epochs: int = 500
    batch_size: int = 128
    learning_rate: float = 5e-4
    output_variance: float = 5e-5
    loss_scale: float = 1
    is_recurrent: bool = False
    """MPM: convolutions over each pair's series, GRUs over relations and messages, and no self-pairs."""
    is_iterative: bool = False
    """iSIDG: pooled pair blocks, penalties on the graph, and a pair mask that is pruned during training."""
    has_reservoir: bool = False
    """RCSI: a reservoir beside the decoder, trained by bi-level optimisation."""

    def resolve_settings(self, settings: NeuralSettings, n_nodes: int) -> NeuralSettings:
        """Replace each placeholder 0 in `settings` by its published value, and cap the batch size for `n_nodes`."""
        batch_size = settings.neural_batch_size or self.batch_size
        return settings.model_copy(
            update={
                "neural_epochs": settings.neural_epochs or self.epochs,
                "neural_batch_size": max(1, min(batch_size, settings.neural_batch_pairs // n_nodes**2)),
                "neural_learning_rate": settings.neural_learning_rate or self.learning_rate,
                "isidg_dropout": settings.isidg_dropout if self.is_iterative else 0,
            }
        )


NRI = Recipe("nri")  # Kipf et al. 2018.
ACD = Recipe("acd", epochs=600, batch_size=64, output_variance=5e-7)  # Löwe et al. 2022, as StructInfer runs it.
# Chen et al. 2021.
MPM = Recipe("mpm", epochs=600, batch_size=32, learning_rate=2.5e-4, loss_scale=1e-5, is_recurrent=True)
ISIDG = Recipe("isidg", epochs=600, is_iterative=True)  # Wang and Pang 2022.
RCSI = Recipe("rcsi", epochs=1000, is_iterative=True, has_reservoir=True)  # Wang, Tong and Pang 2023.
RECIPES = {recipe.name: recipe for recipe in (NRI, ACD, MPM, ISIDG, RCSI)}
