"""MuxGRN: a variational graph autoencoder that is trained on the layers' top edges, and scores every pair."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from netmox.consensus.compgcn import Convolution, EdgeEndpoints, RandomSource, RelationGraph
from netmox.consensus.multiplex import TINY, Multiplex
from netmox.core.network import Network
from netmox.numerics.adam_schedule import BETA1, BETA2, EPSILON
from netmox.runtime.device import use_single_torch_thread
from netmox.runtime.errors import InputError
from netmox.runtime.progress import track_progress
from netmox.settings.consensus import MuxgrnSettings

EMBEDDING_SIZE, HIDDEN_SIZE, LATENT_SIZE = 100, 200, 64
DROPOUT, LEARNING_RATE, MAX_LOG_SD = 0.3, 0.01, 10


def combine_layers(multiplex: Multiplex, settings: MuxgrnSettings) -> Network:
    """Weight each pair by the softplus of the decoder's logit at the latent means, which ties less than a sigmoid."""
    directed, density = settings.muxgrn_decoder == "biaffine", settings.muxgrn_density
    layer_pairs = [multiplex.select_top_pairs(layer, density, directed=directed) for layer in multiplex.layers.values()]
    positives, is_negative = np.concatenate(layer_pairs), multiplex.create_pair_mask()
    is_negative.ravel()[positives] = False
    # If the layers cover every pair, negative examples are drawn from all pairs.
    negatives = np.flatnonzero(is_negative) if is_negative.any() else np.unique(positives)
    with use_single_torch_thread():
        relations = [_compute_endpoints(pairs, multiplex, directed) for pairs in layer_pairs]
        graph = RelationGraph(relations, multiplex.n_genes, multiplex.device)
        model = GraphAutoencoder(graph, multiplex.sources, directed, RandomSource(settings.seed, multiplex.device))
        _train_model(model, positives, negatives, settings.muxgrn_epochs)
        with torch.no_grad():
            logits = model.decode_logits(model.eval().encode_genes()[0]).cpu().numpy()
    if not np.isfinite(logits).all():
        raise InputError(f"MuxGRN diverged with --seed {settings.seed}. Change it, or lower --muxgrn-epochs.")
    scores = np.maximum(np.logaddexp(0, logits), TINY)
    return multiplex.build_network(scores if directed else multiplex.symmetrise_matrix(scores))


def _compute_endpoints(pairs: np.ndarray, multiplex: Multiplex, directed: bool) -> EdgeEndpoints:
    """Convert flat `pairs` to gene indices. Unless `directed`, add the reverse of each edge to a non-regulator."""
    rows, targets = np.divmod(pairs, multiplex.n_genes)
    sources = multiplex.sources[rows]
    if directed:
        return sources, targets
    lacks_reverse = ~np.isin(targets, multiplex.sources)
    return np.append(sources, targets[lacks_reverse]), np.append(targets, sources[lacks_reverse])


class BiaffineDecoder(torch.nn.Module):
    """The logits s' U t + a' s + b' t + c, where s and t project the source's and the target's latent vector."""

    def __init__(self, random: RandomSource) -> None:
        super().__init__()
        self.source_weight = random.create_xavier_parameter(LATENT_SIZE, LATENT_SIZE)
        self.target_weight = random.create_xavier_parameter(LATENT_SIZE, LATENT_SIZE)
        self.bilinear_form = random.create_xavier_parameter(LATENT_SIZE + 1, LATENT_SIZE + 1)

    def forward(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Return the sources x targets edge scores of the gene embeddings `sources` and `targets`."""
        sources = functional.pad(functional.elu(sources @ self.source_weight), (0, 1), value=1)
        targets = functional.pad(functional.elu(targets @ self.target_weight), (0, 1), value=1)
        return sources @ self.bilinear_form @ targets.T


class GraphAutoencoder(torch.nn.Module):
    def __init__(self, graph: RelationGraph, sources: np.ndarray, directed: bool, random: RandomSource) -> None:
        super().__init__()
        self.graph, self.random, self.sources = graph, random, torch.from_numpy(sources).to(random.device)
        self.nodes = random.create_xavier_parameter(graph.n_nodes, EMBEDDING_SIZE)
        self.relations = random.create_xavier_parameter(2 * graph.n_relations, EMBEDDING_SIZE)
        self.relation_weight = random.create_xavier_parameter(EMBEDDING_SIZE, HIDDEN_SIZE)
        self.hidden_layer = Convolution(EMBEDDING_SIZE, HIDDEN_SIZE, random)
        # Every batch holds all genes, so batch statistics are also valid after training.
        self.norm = torch.nn.BatchNorm1d(HIDDEN_SIZE, track_running_stats=False, device=random.device)
        self.latent_layer = Convolution(HIDDEN_SIZE, 2 * LATENT_SIZE, random)
        self.biaffine = BiaffineDecoder(random) if directed else None

    def encode_genes(self) -> tuple[Tensor, Tensor]:
        """Return the mean and the log SD of each gene's latent vector."""
        hidden = torch.tanh(self.norm(self.hidden_layer(self.nodes, self.relations, self.graph)))
        hidden = self.random.apply_dropout(hidden, DROPOUT) if self.training else hidden
        mean, log_sd = self.latent_layer(hidden, self.relations @ self.relation_weight, self.graph).chunk(2, dim=1)
        return mean, log_sd.clamp(max=MAX_LOG_SD)

    def decode_logits(self, latents: Tensor) -> Tensor:
        """Return [regulators, genes] edge logits for the genes' latent vectors `latents`."""
        sources = latents.index_select(0, self.sources)
        return self.biaffine(sources, latents) if self.biaffine else sources @ latents.T


def _train_model(model: GraphAutoencoder, positives: np.ndarray, negatives: np.ndarray, epochs: int) -> None:
    """Fit `model` to the flat pair indices `positives`, against as many pairs drawn from `negatives` in each epoch."""
    random, parameters = model.random, list[Tensor](model.parameters())
    first_moments, second_moments = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    step_counts = [torch.zeros(()) for _ in parameters]
    # The functional form, because constructing torch.optim.Adam imports torch's compiler, which takes seconds.
    apply_adam = partial(adam, lr=LEARNING_RATE, beta1=BETA1, beta2=BETA2, eps=EPSILON, weight_decay=0, amsgrad=False)
    signs = torch.tensor([[-1.0], [1.0]], device=random.device)
    for _ in track_progress(range(epochs), epochs, "Training MuxGRN"):
        mean, log_sd = model.encode_genes()
        logits = model.decode_logits(mean + log_sd.exp() * random.draw_normal(*mean.shape))
        sampled = negatives[np.sort(random.rng.integers(len(negatives), size=len(positives), dtype=np.int32))]
        pairs = torch.from_numpy(np.append(positives, sampled)).to(random.device)
        cross_entropy = functional.softplus(signs * logits.flatten().index_select(0, pairs).view(2, -1)).mean(1).sum()
        kl = (mean**2 + (2 * log_sd).exp() - 1 - 2 * log_sd).sum(1).mean() / 2
        gradients = list(torch.autograd.grad(cross_entropy + kl / len(mean), parameters))
        with torch.no_grad():
            apply_adam(parameters, gradients, first_moments, second_moments, [], step_counts, maximize=False)
